use std::fs;

use unbraid::Recording;
use unbraid_io::Outputs;

use crate::{Folder, assert_says, noise};

#[test]
fn a_job_that_fails_leaves_nothing_and_harms_nothing() {
    let folder = Folder::new();
    let earlier = folder.file("report.html", "earlier");
    let (mut recording, mut outputs) =
        (Recording::new(noise(10, 2), Some(10.0)), Outputs::default());
    outputs.write_bytes(&earlier, "later").unwrap();
    outputs.write(folder.path("good.csv"), &recording).unwrap();
    let mut unfinished = outputs.writer(folder.path("blocks.edf"), &recording).unwrap();
    unfinished.push(recording.data.view()).unwrap();
    recording.data[[0, 0]] = f64::INFINITY;
    assert_says(
        &outputs.write(folder.path("bad.edf"), &recording).unwrap_err().to_string(),
        "infinite",
    );
    drop((outputs, unfinished));
    assert_eq!(
        (folder.names(), fs::read(earlier).unwrap()),
        (vec!["report.html".into()], b"earlier".into())
    );
}

#[test]
fn unsuitable_paths_are_refused_before_the_work() {
    let folder = Folder::new();
    let mut outputs = Outputs::protecting([folder.file("in.csv", "1,2\n")]);
    fs::hard_link(folder.path("in.csv"), folder.path("same.csv")).unwrap();
    fs::create_dir(folder.path("sub.csv")).unwrap();
    outputs.reserve(folder.path("taken.csv")).unwrap();
    for (name, rate, words) in [
        ("in.csv", None, "overwrite the input"),
        ("sub.csv/../in.csv", None, "overwrite the input"),
        ("same.csv", None, "overwrite the input"),
        ("./taken.csv", None, "two outputs"),
        ("sub.csv", None, "folder"),
        ("absent/out.csv", None, "does not exist"),
        ("out.mp3", None, ".edf"),
        ("out.edf", None, "--rate"),
        ("out.wav", Some(0.5), "whole number"),
    ] {
        assert_says(
            &outputs.reserve_recording(folder.path(name), rate).unwrap_err().to_string(),
            words,
        );
    }
    assert_eq!(folder.names(), ["in.csv", "same.csv", "sub.csv"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_permissions_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    let (target, link) = (folder.file("target", "old"), folder.path("link"));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&target, &link).unwrap();
    assert!(Outputs::protecting([&target]).reserve(&link).is_err());
    assert!(Outputs::protecting([&link]).reserve(&target).is_err());

    let mut outputs = Outputs::default();
    outputs.write_bytes(&link, "new").unwrap();
    outputs.write_bytes(folder.path("fresh"), "new").unwrap();
    outputs.commit().unwrap();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert!(link.is_symlink());
    assert_eq!((fs::read(&target).unwrap(), mode(target)), (b"new".into(), 0o600));
    assert_eq!(mode(folder.path("fresh")), mode(folder.file("ordinary", "")));
}

#[test]
fn a_model_or_a_report_does_not_replace_data() {
    let (folder, mut outputs) = (Folder::new(), Outputs::default());
    let refusal = outputs.reserve_document(folder.file("a.csv", "1,2\n")).unwrap_err();
    assert_says(&refusal.to_string(), "a.csv: it holds text data");

    let model = include_bytes!("../models/separation.model");
    outputs.reserve_document(folder.file("earlier.dat", model)).unwrap();
    outputs.reserve_document(folder.file("earlier.txt", "<!DOCTYPE html>")).unwrap();
    outputs.reserve_document(folder.path("new.csv")).unwrap();
    assert_says(&folder.refusal("x.model", model), "it is a saved model");
}
