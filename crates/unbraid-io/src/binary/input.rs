use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use crate::error::ensure;

/// A file that many threads can read at any offset.
pub struct Input {
    file: File,
    pub len: u64,
}

impl Input {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(File::open(path)?)
    }

    pub fn new(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "it is not an ordinary file");
        Ok(Self { file, len: metadata.len() })
    }

    /// Up to `len` bytes from `offset`; fewer where the file ends.
    pub fn bytes(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.fill(offset, self.len.saturating_sub(offset).min(len as u64) as usize, &mut bytes)?;
        Ok(bytes)
    }

    /// Makes `buffer` the `len` bytes from `offset`.
    pub fn fill(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(len, 0);
        self.read_into(offset, buffer)
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            let (rest, at) = (&mut buffer[done..], offset + done as u64);
            #[cfg(unix)]
            let count = std::os::unix::fs::FileExt::read_at(&self.file, rest, at)?;
            #[cfg(windows)]
            let count = std::os::windows::fs::FileExt::seek_read(&self.file, rest, at)?;
            ensure!(count > 0, "it became shorter while it was being read");
            done += count;
        }
        Ok(())
    }

    pub fn copy(&self, range: Range<u64>, out: &mut impl Write) -> io::Result<()> {
        const STEP: u64 = 1 << 20;
        for offset in range.clone().step_by(STEP as usize) {
            out.write_all(&self.bytes(offset, STEP.min(range.end - offset) as usize)?)?;
        }
        Ok(())
    }
}

/// All of a file of at most `limit` bytes.
pub fn read_limited(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let stated = file.metadata()?.len();
    let fits =
        stated <= limit as u64 && file.take(limit as u64 + 1).read_to_end(&mut bytes)? <= limit;
    ensure!(fits, "it is larger than the limit of {} MiB for such a file", limit >> 20);
    Ok(bytes)
}
