//! Memory at the addresses that it had in the captured program.

use crate::manifest::{Block, BlockKind};
use std::{ops::Range, ptr::NonNull, sync::Arc};
use wavesmith_runtime::DeviceMemory;
use wavesmith_runtime::host::{PADDING, Pages, page_bytes};

pub struct InPlace {
    pages: Arc<Pages>,
    bytes: Range<usize>,
    is_padded: bool,
}

// SAFETY: the bytes and their padding lie in the pages, which it keeps mapped.
unsafe impl DeviceMemory for InPlace {
    fn bytes(&self) -> NonNull<[u8]> {
        let first = self.pages.bytes().cast::<u8>();
        let start = first.map_addr(|first| first.saturating_add(self.bytes.start));
        NonNull::slice_from_raw_parts(start, self.bytes.len())
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn is_padded(&self) -> bool {
        self.is_padded
    }
}

/// Zeros for each block, unless this process has something else at its addresses. Blocks may share a page.
pub fn in_place(blocks: &[Block]) -> Vec<Option<InPlace>> {
    let page = page_bytes();
    let pages_of = |index: usize| {
        let Range { start, end } = blocks[index].addresses();
        start as usize / page * page..(end as usize + PADDING).next_multiple_of(page)
    };
    let mut order = Vec::from_iter(0..blocks.len());
    order.retain(|&index| blocks[index].kind != BlockKind::Variables);
    order.sort_by_key(|&index| blocks[index].address);
    let mut runs: Vec<(Range<usize>, Vec<usize>)> = Vec::new();
    for index in order {
        let own = pages_of(index);
        match runs.last_mut().filter(|(run, _)| own.start <= run.end) {
            Some((run, members)) => {
                run.end = run.end.max(own.end);
                members.push(index);
            }
            None => runs.push((own, vec![index])),
        }
    }
    let mut placed = Vec::from_iter(blocks.iter().map(|_| None));
    for (run, members) in runs {
        let pages = Pages::reserve(run.start, run.len(), page);
        let Some(pages) = pages.filter(|pages| pages.bytes().addr().get() == run.start) else {
            continue;
        };
        pages.prefer_huge_pages();
        let pages = Arc::new(pages);
        for index in members {
            let (block, pages) = (&blocks[index], pages.clone());
            let start = block.address as usize - run.start;
            placed[index] = Some(InPlace {
                pages,
                bytes: start..start + block.bytes as usize,
                is_padded: block.kind == BlockKind::Buffer,
            });
        }
    }
    placed
}
