//! The standard include library, which is built in.

macro_rules! files {
    ($($name:literal,)*) => {
        /// Each file's name for `.include`, with its text.
        pub const FILES: &[(&str, &str)] = &[$((
            concat!("wavesmith/", $name),
            include_str!(concat!("../include/wavesmith/", $name)),
        )),*];
    };
}

files! {
    "coherence.inc",
    "global_barrier.inc",
    "group.inc",
    "matrix.inc",
    "persistent.inc",
    "wave.inc",
    "work_queue.inc",
}
