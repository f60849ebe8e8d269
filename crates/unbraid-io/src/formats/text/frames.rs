//! The lines of a live stream, each of which must be understood as it comes.

use std::io;

use super::dialect::Dialect;
use crate::error::bail;

pub struct FrameLines {
    channels: usize,
    /// Known once the first line has come.
    dialect: Option<Dialect>,
    lines: usize,
    /// Whether the last line ended in CR, so that an LF may still belong to it.
    after_return: bool,
}

impl FrameLines {
    pub fn new(channels: usize) -> Self {
        Self { channels, dialect: None, lines: 0, after_return: false }
    }

    /// The number of the next line.
    pub fn line(&self) -> usize {
        self.lines + 1
    }

    /// Adds the frames on the whole lines of `text` to `values`, and returns the bytes that they
    /// took. The last line is whole if the stream has `ended`, unless it lacks values.
    pub fn take(&mut self, text: &[u8], ended: bool, values: &mut Vec<f64>) -> io::Result<usize> {
        let ends = memchr::memchr2_iter(b'\n', b'\r', text).map(|at| at + 1);
        let (mut used, mut cells) = (0, Vec::new());
        for end in ends.chain(ended.then_some(text.len())) {
            let (line, before) = (&text[used..end], values.len());
            if let Err(error) = self.parse(line, &mut cells, values) {
                let cut_short =
                    ended && values.len() - before == cells.len() && cells.len() < self.channels;
                values.truncate(before);
                // The good frames before a bad line are handed out first.
                return if before > 0 || cut_short { Ok(used) } else { Err(error) };
            }
            self.lines += usize::from(!(self.after_return && line == b"\n"));
            (used, self.after_return) = (end, line.ends_with(b"\r"));
        }
        Ok(used)
    }

    fn parse<'a>(
        &mut self,
        line: &'a [u8],
        cells: &mut Vec<&'a [u8]>,
        values: &mut Vec<f64>,
    ) -> io::Result<()> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if matches!(line.trim_ascii(), [] | [b'#', ..]) {
            return Ok(());
        }
        let (is_first, before) = (self.dialect.is_none(), values.len());
        let dialect = *self.dialect.get_or_insert_with(|| Dialect::of_line(line.trim_ascii()));
        dialect.split(line, cells);
        if cells.len() == self.channels + 1 {
            cells.pop_if(|cell| cell.is_empty());
        }
        values.extend(cells.iter().map_while(|cell| dialect.number_with_either_mark(cell)));
        match cells.get(values.len() - before).map(|stray| String::from_utf8_lossy(stray)) {
            // It is the header.
            Some(_) if is_first => values.truncate(before),
            Some(stray) => bail!("line {} has {stray:?}, which is not a number", self.line()),
            None if cells.len() != self.channels => bail!(
                "line {} has {} values, but {} channels were stated (--channels)",
                self.line(),
                cells.len(),
                self.channels
            ),
            None => {}
        }
        Ok(())
    }
}
