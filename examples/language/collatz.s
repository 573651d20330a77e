// steps[i] is how many steps of "halve if even, else triple and add one" take i + 1 to 1.
//
//   wavesmith run examples/language/collatz.s --target gfx803 --grid 10 --arg out:u32x10

kernel collatz(steps: *u32) {
    vector n, bit
    vector count = 0
    add n, global_id.x, 1
    while n != 1 {
        v_and_b32 bit, 1, n
        if bit == 0 {
            shr n, n, 1
        } else {
            v_mul_lo_u32 n, n, 3
            add n, n, 1
        }
        add count, count, 1
    }
    store steps[global_id.x], count
}
