//! A data file as text, a piece at a time, so that its size does not matter.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::formats::{self, LineError};

const PIECE: u64 = 1 << 20;

pub struct Text {
    file: File,
    /// Enough of its beginning to tell what kind of file it is.
    pub head: String,
}

/// Where a file may be cut.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    AfterLine,
    /// Not inside quotes.
    AfterRow,
    Nowhere,
}

impl Cut {
    fn last_in(self, bytes: &[u8]) -> Option<usize> {
        let end = memchr::memrchr(b'\n', bytes).filter(|_| self != Cut::Nowhere)? + 1;
        (self == Cut::AfterLine || memchr::memchr_iter(b'"', &bytes[..end]).count().is_multiple_of(2)).then_some(end)
    }
}

impl Text {
    pub fn open(path: &Path) -> io::Result<Text> {
        let mut file = File::open(path)?;
        // It may have to be read twice, which a pipe cannot be.
        if !file.metadata()?.is_file() {
            let mut pipe = std::mem::replace(&mut file, tempfile::tempfile()?);
            io::copy(&mut pipe, &mut file)?;
        }
        let (mut text, mut head) = (Text { file, head: String::new() }, Vec::new());
        text.reader().take(PIECE / 4).read_to_end(&mut head)?;
        text.head = String::from_utf8_lossy(&head).replace("\r\n", "\n").replace('\r', "\n");
        Ok(text)
    }

    /// UTF-8 from the start, whatever a byte order mark says.
    fn reader(&self) -> impl Read {
        // Its own position, since one pass may begin in the middle of another.
        let file = Positioned { file: &self.file, position: 0 };
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
    }

    /// Visits the pieces in order, and says of each whether it is the first. Lines in an error are those of the file.
    pub fn each_piece(
        &self,
        cut: Cut,
        mut visit: impl FnMut(&str, bool) -> Result<(), LineError>,
    ) -> Result<(), LineError> {
        let (mut bytes, mut lines) = (Vec::new(), 0);
        let unreadable = |line, error: io::Error| LineError { line, message: error.to_string() };
        let mut reader = self.reader();
        loop {
            let wanted = PIECE.max(bytes.len() as u64);
            let is_last =
                reader.by_ref().take(wanted).read_to_end(&mut bytes).map_err(|error| unreadable(lines + 1, error))?
                    < wanted as usize;
            let Some(end) = (if is_last { Some(bytes.len()) } else { cut.last_in(&bytes) }) else { continue };
            let counted = formats::decode(&bytes[..end]).and_then(|piece| {
                visit(&piece, lines == 0).map(|()| memchr::memchr_iter(b'\n', piece.as_bytes()).count())
            });
            lines += counted.map_err(|error| LineError { line: error.line + lines, ..error })?;
            if is_last {
                return Ok(());
            }
            bytes.drain(..end);
        }
    }
}

struct Positioned<'a> {
    file: &'a File,
    position: u64,
}

impl Read for Positioned<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        std::os::unix::fs::FileExt::read_at(self.file, buffer, self.position)
            .inspect(|&count| self.position += count as u64)
    }
}
