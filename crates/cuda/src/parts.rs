//! Cuts a grid into parts that CUDA can launch.

/// A grid runs in parts of at most this many groups, so that it can be stopped between them.
pub(crate) const MAX_PART_GROUPS: u32 = 1 << 21;
/// CUDA's limit on the second and third axis.
const MAX_PART_DEPTH: u32 = 65_535;

/// The first group and the size of each part of a grid.
pub(crate) fn parts(groups: [u32; 3]) -> impl Iterator<Item = ([u32; 3], [u32; 3])> {
    let width = groups[0].min(MAX_PART_GROUPS);
    let height = groups[1].min(MAX_PART_GROUPS / width).min(MAX_PART_DEPTH);
    let depth = (MAX_PART_GROUPS / width / height).min(MAX_PART_DEPTH);
    let most = [width, height, depth];
    let along = move |axis: usize| (0..groups[axis]).step_by(most[axis] as usize);
    let firsts =
        along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
    firsts.map(move |first| {
        (
            first,
            [0, 1, 2].map(|axis| most[axis].min(groups[axis] - first[axis])),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_a_grid_within_cudas_limits() {
        for groups in [
            [1, 1, 1],
            [u32::MAX, 1, 1],
            [3, 70_000, 2],
            [1, 1, 200_000],
            [5000, 5000, 3],
        ] {
            let count = |size: [u32; 3]| size.map(u64::from).iter().product::<u64>();
            assert_eq!(
                parts(groups).map(|(_, size)| count(size)).sum::<u64>(),
                count(groups)
            );
            assert!(parts(groups).all(|(first, size)| {
                size[1].max(size[2]) < 1 << 16
                    && (0..3).all(|axis| size[axis] <= groups[axis] - first[axis])
            }));
        }
    }
}
