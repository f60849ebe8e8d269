//! The commands, run as a user runs them.

mod classify;
mod detect;
mod separate;
mod stream;

use std::path::PathBuf;
use std::process::Command;

/// A folder that commands run in, and that is removed after the test.
struct Folder(tempfile::TempDir);

struct Run {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a command line, whose arguments hold no spaces. `DATA/` stands for the real data.
    fn run(&self, line: &str) -> Run {
        let argument =
            |word: &str| word.strip_prefix("DATA/").and_then(real_data).unwrap_or(word.into());
        let mut command = Command::new(env!("CARGO_BIN_EXE_unbraid"));
        let done = command
            .args(line.split_whitespace().map(argument))
            .current_dir(self.0.path())
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run { status: done.status.code(), out: text(&done.stdout), err: text(&done.stderr) }
    }

    /// The result of a command that must succeed.
    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        let run = self.run(&format!("{line} --json"));
        assert_eq!(run.status, Some(0), "{line}: {}", run.err);
        serde_json::from_str(&run.out).unwrap()
    }

    /// Checks that a command refuses its input with these words, and leaves no file behind.
    #[track_caller]
    fn refuses(&self, line: &str, words: &str) {
        let files = || std::fs::read_dir(self.0.path()).unwrap().count();
        let (before, run) = (files(), self.run(line));
        assert_eq!((run.status, files()), (Some(1), before), "{line}: {}", run.err);
        assert!(run.err.contains(words), "{line}: {:?} does not say {words:?}", run.err);
    }
}

/// A path in the real data, or `None` after saying that the test is skipped.
fn real_data(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("UNBRAID_DATA");
    if folder.is_none() {
        eprintln!("skipped: UNBRAID_DATA is not set");
    }
    folder.map(|folder| std::path::absolute(folder).unwrap().join(name))
}
