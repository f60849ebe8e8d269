//! `stream`, through real pipes.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use unbraid::separate::signals::Mixture;

use crate::Folder;

const FRAME: usize = 8 * size_of::<f32>();

fn frames(count: usize) -> Vec<u8> {
    Mixture::of_the_paper(count, 0)
        .channels
        .iter()
        .flat_map(|&value| (value as f32).to_le_bytes())
        .collect()
}

fn start(folder: &Folder, arguments: &str, input: Stdio) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unbraid"));
    command.arg("stream").args(arguments.split_whitespace()).current_dir(folder.0.path());
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn from_file(folder: &Folder, arguments: &str, input: &[u8]) -> Child {
    folder.file("input", input);
    start(folder, arguments, std::fs::File::open(folder.path("input")).unwrap().into())
}

fn through(folder: &Folder, arguments: &str, input: &[u8]) -> Vec<u8> {
    let done = from_file(folder, arguments, input).wait_with_output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

#[test]
fn a_resumed_stream_continues_exactly() {
    let (folder, input) = (Folder::new(), frames(12_000));
    for (options, each_time) in
        [("--band 20: --rate 12000", ""), ("--method kurtosis", ""), ("", "--remove 2")]
    {
        let whole = through(&folder, &format!("--channels 8 {options} {each_time}"), &input);
        let mut pieces = through(
            &folder,
            &format!("--channels 8 {options} {each_time} --save-model m"),
            &input[..777 * FRAME],
        );
        for rest in [&input[777 * FRAME..9_001 * FRAME], &input[9_001 * FRAME..]] {
            pieces.extend(through(&folder, &format!("--model m --save-model m {each_time}"), rest));
        }
        assert!(whole.len() == input.len() && pieces == whole, "{options} {each_time}");
    }
}

#[cfg(unix)]
#[test]
fn each_frame_is_answered_at_once_and_ctrl_c_saves() {
    let (folder, input) = (Folder::new(), frames(300));
    let mut child = start(&folder, "--channels 8 --save-model m", Stdio::piped());
    let (mut to, mut from) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    for frame in input.chunks(FRAME) {
        to.write_all(frame).unwrap();
        from.read_exact(&mut [0; FRAME]).unwrap();
    }
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert!(child.wait().unwrap().success());
    let Ok(unbraid_io::Model::Online(stream)) = unbraid_io::load(folder.path("m")) else {
        panic!("no state was saved")
    };
    assert_eq!(stream.online.samples_seen(), 300);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    let mut child = from_file(&folder, "--channels 8", &frames(50_000));
    child.stdout.take().unwrap().read_exact(&mut [0; FRAME]).unwrap();
    let done = child.wait_with_output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty());
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let folder = Folder::new();
    folder.refuses("stream --channels 1", "2 to 1024");
    folder.refuses("stream --channels 4 --band 1:40", "--rate");
    folder.refuses("stream --channels 4 --remove 4", "0 to 3");
}
