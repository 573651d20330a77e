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
    // One line for each file of `include/wavesmith`, as in `"work_queue.inc",`.
}
