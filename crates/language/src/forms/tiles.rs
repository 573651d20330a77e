//! Accesses to LDS arrays of several dimensions.

use super::Policy;
use crate::failure::{Result, fail};
use crate::formula::{Formula, Sum};
use crate::program::Program;
use crate::tile::Tile;
use crate::types::{Data, Type};
use crate::value::{Held, MemoryPlace, Value};

impl Program {
    pub(super) fn place_of(&mut self, value: &Value) -> Result<MemoryPlace> {
        match value {
            Value::Place(place) => Ok(MemoryPlace::clone(place)),
            Value::Tile(tile) => tile.place(0),
            _ => value.mismatch("a place in memory, such as `pointer[index]`"),
        }
    }

    /// A swizzled row is contiguous only within its runs, so there each instruction has its own address.
    pub(super) fn tile_transfer(
        &mut self,
        loads: bool,
        data: Held,
        tile: &Tile,
        policy: Policy,
    ) -> Result {
        let first = tile.place(0)?;
        let (bytes, widest) = (4 * data.count(), self.abilities.widest_lds_access);
        let (alignment, name) = (first.alignment().min(widest), &tile.array.name);
        let is_one_element = data.count() == 1
            && data
                .narrow_part(tile.element)
                .is_some_and(|it| it.count == 1);
        let is_elementwise = data.stride.is_some() && data.ty == Type::Data(tile.element);
        if !is_one_element && alignment < 4 && tile.array.swizzle.is_some() {
            return fail(format!(
                "this may straddle two runs of `{name}`; make its column a multiple of a constant"
            ));
        }
        if !is_one_element && !is_elementwise && alignment.max(4) < bytes.min(widest) {
            let message = format!(
                "this takes several narrow accesses, since its place in `{name}` is known only to be aligned to {alignment} bytes"
            );
            let help = "write the column as a multiple of a constant, and keep rows that aligned; or use an array of single elements";
            self.warnings.push((self.location, message, help));
        }
        let step = match tile.array.swizzle {
            Some(_) => alignment.max(tile.element.size()).div_ceil(4),
            None => data.count(),
        };
        // All addresses come first, because a load may overwrite what they are made of.
        let mut parts = Vec::new();
        for done in (0..data.count()).step_by(step as usize) {
            let part = match step.min(data.count() - done) {
                count if count == data.count() => data,
                count => data.part(done, count).typed(Data {
                    bytes: 1,
                    count: 4 * count as u8,
                    ..Data::U32
                }),
            };
            parts.push((
                part,
                self.with_address(tile.place(4 * done / tile.element.size())?)?,
            ));
        }
        (parts.into_iter())
            .try_for_each(|(part, place)| self.lds_transfer(loads, part, &place, policy))
    }

    /// The same place, with its index in bytes in one register.
    fn with_address(&mut self, mut place: MemoryPlace) -> Result<MemoryPlace> {
        if let Some(index) = place.index.clone() {
            let bytes = self.in_registers(&index.times(place.scale()).into())?;
            place.known_alignment = Some(place.alignment());
            place.index = Some(Sum::of(&Formula::Held(bytes), Data::U32));
        }
        Ok(place)
    }
}
