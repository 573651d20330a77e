// Adds up `count` numbers: each group sums its own, and adds that to the total.
//
//   wavesmith run examples/language/sum.s --target gfx803 --grid 1024 \
//       --arg out:u32x1 --arg range:u32x1000 --arg 1000

.include "wavesmith/group.inc"

kernel sum(total: *u32, numbers: *u32, count: u32) group(256) {
    vector x = 0
    if global_id.x < count {
        load x, numbers[global_id.x]
    }
    group_reduce "add_u32", x, x
    if local_id.x == 0 {
        atomic_add total[0], x
    }
}
