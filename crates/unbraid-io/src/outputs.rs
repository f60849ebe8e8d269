use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use ndarray::ArrayView2;
use same_file::is_same_file;
use unbraid::{Recording, Table};

use crate::binary::Input;
use crate::draft::Draft;
use crate::error::{At, bail, ensure, invalid};
use crate::formats::writing;
use crate::reader::about;
use crate::source::{Notes, Sink};
use crate::{Format, Model, Reader, Result};

/// The files that one job writes. None appears until [`commit`](Self::commit), so a job that
/// fails leaves nothing and harms no earlier output. None may be one of the job's inputs.
///
/// ```
/// # use unbraid_io::Outputs;
/// # let folder = tempfile::tempdir()?;
/// # let (input, report) = (folder.path().join("in.csv"), folder.path().join("report.html"));
/// # std::fs::write(&input, "1,2\n")?;
/// let mut outputs = Outputs::protecting([&input]);
/// assert!(outputs.reserve(&input).is_err());
/// outputs.reserve(&report)?;
/// // The work goes here.
/// outputs.write_bytes(&report, "<p>Done")?;
/// assert!(!report.exists());
/// outputs.commit()?;
/// assert!(report.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct Outputs {
    inputs: Vec<PathBuf>,
    reserved: Vec<PathBuf>,
    drafts: Vec<Draft>,
    notes: Notes,
}

/// A recording that is being written in blocks. [`Outputs::finish`] ends it.
///
/// ```
/// # use ndarray::{Array2, array};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("long.csv");
/// let head = unbraid::Recording::new(Array2::zeros((0, 2)), Some(4.0));
/// let mut outputs = unbraid_io::Outputs::default();
/// let mut writer = outputs.writer(&path, &head)?;
/// writer.push(array![[1.0, 2.0]].view())?;
/// writer.push(array![[3.0, 4.5]].view())?;
/// outputs.finish(writer)?;
/// outputs.commit()?;
/// assert_eq!(std::fs::read_to_string(&path)?, "time,ch1,ch2\n0,1,2\n0.25,3,4.5\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer {
    draft: Draft,
    sink: Box<dyn Sink>,
    channels: usize,
    notes: Notes,
}

impl Outputs {
    /// Outputs that must not overwrite any of `inputs`, under whatever name or link.
    pub fn protecting(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let inputs = inputs.into_iter().map(|path| path.as_ref().into()).collect();
        Self { inputs, ..Self::default() }
    }

    /// Adds an input.
    pub fn protect(&mut self, input: impl AsRef<Path>) {
        self.inputs.push(input.as_ref().into());
    }

    /// Checks, before the work starts, that `path` can be written and is no other file of the job.
    pub fn reserve(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let reserve = |outputs: &mut Self| {
            let Draft { target, special, .. } = outputs.draft(path)?;
            ensure!(
                special || !outputs.reserved.contains(&target),
                "it is named for two outputs; give each its own file"
            );
            outputs.reserved.push(target);
            Ok(())
        };
        reserve(self).at(path)
    }

    /// Like [`reserve`](Self::reserve), and checks that the format can hold a recording of this rate.
    pub fn reserve_recording(&mut self, path: impl AsRef<Path>, rate: Option<f64>) -> Result<()> {
        writing::for_recording(path.as_ref(), rate).at(path.as_ref())?;
        self.reserve(path)
    }

    /// Like [`reserve`](Self::reserve), and checks that the format can hold a table.
    pub fn reserve_table(&mut self, path: impl AsRef<Path>) -> Result<()> {
        writing::for_table(path.as_ref()).at(path.as_ref())?;
        self.reserve(path)
    }

    /// Like [`reserve`](Self::reserve), for a model or a report. Neither may replace a recording or
    /// a table, as it would if its name were left out before a list of inputs.
    pub fn reserve_document(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.reserve(path)?;
        let opening = || Input::open(path)?.bytes(0, 9);
        let is_data = |opening: Vec<u8>| {
            !opening.is_empty()
                && !opening.eq_ignore_ascii_case(b"<!doctype")
                && !Model::is_in(path)
        };
        match Format::of(path) {
            Some(format) if path.is_file() && opening().is_ok_and(is_data) => Err(invalid(format!(
                "it holds {format} data, which a model or a report must not replace; choose another name"
            )))
            .at(path),
            _ => Ok(()),
        }
    }

    /// Writes a recording.
    pub fn write(&mut self, path: impl AsRef<Path>, recording: &Recording) -> Result<()> {
        self.write_samples(path, recording, recording.data.view())
    }

    /// Writes a recording whose samples are held elsewhere. The data of `head` is ignored.
    pub fn write_samples(
        &mut self,
        path: impl AsRef<Path>,
        head: &Recording,
        data: ArrayView2<f64>,
    ) -> Result<()> {
        self.add(path.as_ref(), |draft, notes| writing::write(head, data, draft, notes))
    }

    /// Writes a recording that was read from `input` and whose samples have since changed. Where
    /// `path` has the input's format, all else in the file stays as it was, byte for byte.
    pub fn write_like(
        &mut self,
        path: impl AsRef<Path>,
        recording: &Recording,
        input: &Reader,
    ) -> Result<()> {
        let path = path.as_ref();
        self.add(path, |draft, notes| {
            if writing::are_alike(path, &input.files()[0])
                && input.rewrite(recording, &mut draft.file, notes)?
            {
                return Ok(());
            }
            draft.file.set_len(0)?;
            draft.file.rewind()?;
            writing::write(recording, recording.data.view(), draft, notes)
        })
    }

    /// Writes a table.
    pub fn write_table(&mut self, path: impl AsRef<Path>, table: &Table) -> Result<()> {
        let path = path.as_ref();
        self.add(path, |draft, _| writing::write_table(path, table, &mut draft.file))
    }

    /// Writes a model.
    pub fn save(&mut self, path: impl AsRef<Path>, model: &Model) -> Result<()> {
        self.write_bytes(path, model.to_bytes()?)
    }

    /// Writes anything else, such as a report.
    pub fn write_bytes(&mut self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.add(path.as_ref(), |draft, _| draft.file.write_all(bytes.as_ref()))
    }

    /// Starts a recording with the rate, channels and annotations of `head`, whose data is ignored.
    pub fn writer(&mut self, path: impl AsRef<Path>, head: &Recording) -> Result<Writer> {
        let (path, mut notes) = (path.as_ref(), Notes::new());
        let mut draft = self.draft(path).at(path)?;
        let sink = writing::sink(path, head, &mut draft.file, &mut notes).at(path)?;
        Ok(Writer { draft, sink, channels: head.channels.len(), notes })
    }

    /// Ends a recording that was written in blocks.
    pub fn finish(&mut self, writer: Writer) -> Result<()> {
        let Writer { mut draft, mut sink, mut notes, .. } = writer;
        sink.finish(&mut draft.file, &mut notes).at(&draft.path)?;
        self.notes.extend(about(&draft.path, notes));
        self.drafts.push(draft);
        Ok(())
    }

    /// Puts every file in its place, and returns notes on what the formats could not hold.
    pub fn commit(mut self) -> Result<Vec<String>> {
        for draft in &mut self.drafts {
            draft.prepare().at(&draft.path)?;
        }
        for draft in self.drafts {
            let path = draft.path.clone();
            draft.commit().at(&path)?;
        }
        Ok(self.notes)
    }

    fn add(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut Draft, &mut Notes) -> io::Result<()>,
    ) -> Result<()> {
        let (mut draft, mut notes) = (self.draft(path).at(path)?, Notes::new());
        write(&mut draft, &mut notes).at(path)?;
        self.notes.extend(about(path, notes));
        self.drafts.push(draft);
        Ok(())
    }

    fn draft(&self, path: &Path) -> io::Result<Draft> {
        let is_target =
            |input: &&PathBuf| input.is_file() && is_same_file(input, path).unwrap_or(false);
        if let Some(input) = self.inputs.iter().take_while(|_| path.is_file()).find(is_target) {
            bail!("writing it would overwrite the input {}; choose another name", input.display());
        }
        Draft::new(path)
    }
}

impl Writer {
    /// Appends (samples, channels).
    pub fn push(&mut self, block: ArrayView2<f64>) -> Result<()> {
        let mut push = || {
            ensure!(
                block.ncols() == self.channels,
                "a block has {} channels, not {}",
                block.ncols(),
                self.channels
            );
            self.sink.push(block, &mut self.draft.file)
        };
        push().at(&self.draft.path)
    }
}
