//! What has been made of loaded code.

use crate::interpreter;
use wavesmith_runtime::host::{Image, Launch};

/// Lives as long as its image. An image belongs to one device, so to one target and back end.
#[derive(Default)]
pub(crate) struct Translations {
    pub interpreted: interpreter::Blocks,
    #[cfg(all(target_arch = "x86_64", unix))]
    /// Without journals, and with them.
    pub native: [crate::x86::NativeCode; 2],
}

impl Translations {
    /// Each kernel of an image chooses its wave size, so there is one set for each.
    pub fn of<'a>(image: &'a Image, launch: &Launch) -> &'a Self {
        &image.cache::<[Self; 2]>()[usize::from(launch.target.wave_lanes == 64)]
    }
}
