//! A buffer that instructions are printed straight into, and that is written out in whole lines.

use super::colour;
use std::io::{self, Write};
use wavesmith_isa::{Listed, Lister};

const CHUNK: usize = 64 << 10;

pub struct Output<'a> {
    sink: &'a mut dyn Write,
    /// Text up to `length`, and then spare room.
    buffer: Vec<u8>,
    length: usize,
    /// Room for the coloured copy, if colour is wanted.
    coloured: Option<Vec<u8>>,
}

impl<'a> Output<'a> {
    pub fn new(sink: &'a mut dyn Write, colour: bool) -> Self {
        Self {
            sink,
            buffer: vec![0; CHUNK + Lister::LINE],
            length: 0,
            coloured: colour.then(Vec::new),
        }
    }

    /// Adds the instructions that `lister` takes, of those that start before `limit`.
    pub fn list(&mut self, lister: &mut Lister, code: &[u8], limit: usize) -> io::Result<Listed> {
        if self.length > CHUNK {
            self.write_lines()?;
        }
        if self.buffer.len() < self.length + Lister::LINE {
            self.buffer.resize(self.length + Lister::LINE, 0);
        }
        let listed = lister.list(code, limit, &mut self.buffer[self.length..]);
        self.length += listed.text_bytes;
        Ok(listed)
    }

    pub fn text(&mut self, text: impl AsRef<[u8]>) -> io::Result<()> {
        self.write_all(text.as_ref())
    }

    /// Writes all complete lines, so that colouring never sees half a token.
    fn write_lines(&mut self) -> io::Result<()> {
        let end = memchr::memrchr(b'\n', &self.buffer[..self.length]).map_or(0, |at| at + 1);
        let mut lines = &self.buffer[..end];
        if let Some(coloured) = &mut self.coloured {
            coloured.clear();
            colour::paint(lines, coloured)?;
            lines = coloured;
        }
        self.sink.write_all(lines)?;
        self.buffer.copy_within(end..self.length, 0);
        self.length -= end;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()
    }
}

impl Write for Output<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.write_all(text).map(|()| text.len())
    }

    #[inline]
    fn write_all(&mut self, text: &[u8]) -> io::Result<()> {
        let end = self.length + text.len();
        if end > self.buffer.len() {
            self.buffer.resize(end, 0);
        }
        self.buffer[self.length..end].copy_from_slice(text);
        self.length = end;
        if end > CHUNK && text.ends_with(b"\n") {
            self.write_lines()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_lines()?;
        self.sink.flush()
    }
}
