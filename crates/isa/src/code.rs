//! The bytes of one instruction.

/// Dereferences to the bytes, in memory order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct Code {
    pub(crate) bytes: [u8; 20],
    pub(crate) length: u8,
}

impl std::ops::Deref for Code {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}
