//! What has been made of loaded code.

use crate::interpreter;

/// Lives as long as its image. An image belongs to one device, so to one target and back end.
#[derive(Default)]
pub(crate) struct Translations {
    pub interpreted: interpreter::Blocks,
    #[cfg(all(target_arch = "x86_64", unix))]
    pub native: crate::x86::NativeCode,
}
