//! Matrix products, which a routine does on rows in memory.

use super::Lowering;
use crate::wave::MAX_LANES;
use crate::x86::frame::ROW;
use crate::x86::mir::{Base, Memory, Step, WAVE};
use crate::x86::product::{Job, RowHome};
use crate::x86::routines::Request;
use wavesmith_ir::{FloatEnv, Product, Value};

impl Lowering<'_> {
    pub(super) fn product(&mut self, value: Value, product: Product) {
        let args = &self.block[value].args;
        let sources: Vec<_> = args.iter().map(|&arg| place(self.row_of(arg))).collect();
        let result = self.program.slot(ROW * product.sums());
        self.kept.insert(value, result);
        let job = Job::new(product, self.vectors, &sources, place(result));
        self.require_environment(FloatEnv::IEEE, true);
        let request = Request::Product(self.linker.arena.add_data(job));
        let request = Step::Request(self.linker.arena.add_data(request));
        self.guard(None, Vec::new(), vec![request]);
    }

    fn row_of(&mut self, value: Value) -> Memory {
        if self.block[value].on_lanes() {
            return self.whole_row(value);
        }
        if let Some(&row) = self.splat_rows.get(&value) {
            return row;
        }
        let (strip, row) = (self.lanes(value)[0], self.program.slot(ROW));
        let offsets = (0..4 * MAX_LANES).step_by(self.vectors.bytes());
        self.program
            .steps
            .extend(offsets.map(|offset| Step::Store(strip, row.plus(offset))));
        self.splat_rows.insert(value, row);
        row
    }
}

fn place(row: Memory) -> RowHome {
    RowHome {
        is_in_wave: row.base == Base::Fixed(WAVE),
        offset: row.displacement as u32,
    }
}
