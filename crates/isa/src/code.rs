//! The bytes of one instruction.

/// Dereferences to the bytes, in memory order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct Code {
    pub(crate) bytes: [u8; 20],
    pub(crate) length: u8,
}

impl Code {
    /// Copies a fixed number of bytes and drops the spare ones, which is quicker than copying just its own.
    #[inline]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let end = bytes.len() + usize::from(self.length);
        bytes.extend_from_slice(&self.bytes);
        bytes.truncate(end);
    }
}

impl std::ops::Deref for Code {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}
