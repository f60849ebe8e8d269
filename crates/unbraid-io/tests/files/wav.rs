use ndarray::array;
use unbraid::Recording;
use unbraid_io::Reader;

use crate::{Folder, assert_says, labels, noise};

/// 16-bit sound at 8 kHz, with a chunk after the samples.
pub fn pcm(channels: u16, samples: &[i16], claimed: Option<u32>) -> Vec<u8> {
    let length = 2 * samples.len() as u32;
    let format = [1, channels, 8000, 0, 0, 0, channels.wrapping_mul(2), 16].map(u16::to_le_bytes);
    let samples: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    let (riff, tail) =
        if claimed.is_none() { (length + 48, &b"LIST\x04\0\0\0INFO"[..]) } else { (36, &b""[..]) };
    let lengths = [riff, claimed.unwrap_or(length)].map(u32::to_le_bytes);
    [
        b"RIFF",
        &lengths[0][..],
        b"WAVEfmt \x10\0\0\0",
        format.as_flattened(),
        b"data",
        &lengths[1],
        &samples,
        tail,
    ]
    .concat()
}

#[test]
fn lengths_that_were_never_filled_in_are_taken_from_the_file() {
    for claimed in [0, u32::MAX, 0x7FFF_F000] {
        let (recording, notes) =
            Folder::new().read("x.wav", pcm(2, &[16384, -32768, 0, 1], Some(claimed)));
        assert_eq!(
            (recording.data, notes.as_str()),
            (array![[0.5, -1.0], [0.0, 1.0 / 32768.0]], "")
        );
    }
}

#[test]
fn a_copy_keeps_the_sample_format_unless_it_would_clip() {
    let folder = Folder::new();
    folder.file("x.wav", pcm(2, &[1, 2, 3, 4], None));
    assert_eq!(
        folder.rewrite("x.wav", |data| data[[1, 0]] = -0.25).0,
        pcm(2, &[1, 2, -8192, 4], None)
    );

    let (loud, notes) = folder.rewrite("x.wav", |data| data[[1, 0]] = 1.5);
    assert_says(&notes, "floating point");
    assert_eq!(folder.read("y.wav", loud).0.data * 32768.0, array![[1.0, 2.0], [49152.0, 4.0]]);
}

#[test]
fn the_sample_format_suits_the_samples() {
    let folder = Folder::new();
    let bytes_per_sample = |recording: &Recording| {
        unbraid_io::write(folder.path("out.wav"), recording).unwrap();
        let error = (unbraid_io::read(folder.path("out.wav")).unwrap().data - &recording.data)
            .mapv(f64::abs);
        assert!(error.iter().all(|&error| error < 1e-6));
        std::fs::metadata(folder.path("out.wav")).unwrap().len() as usize / recording.data.len()
    };
    assert_eq!(bytes_per_sample(&folder.read("x.wav", pcm(2, &[-7; 400], None)).0), 2);
    assert_eq!(bytes_per_sample(&Recording::new(noise(200, 2) * 5.0, Some(100.0))), 4);
    assert_eq!(bytes_per_sample(&Recording::new(noise(200, 2) + 1e6, Some(100.0))), 8);
}

#[test]
fn mono_files_join_as_one_recording() {
    let folder = Folder::new();
    let paths = [
        folder.file("left.wav", pcm(1, &[8192; 200], None)),
        folder.file("right.wav", pcm(1, &[-8192; 201], None)),
    ];
    let mut reader = Reader::open(&paths, None).unwrap();
    let recording = reader.read_all().unwrap();
    assert_eq!((labels(&recording), recording.data.dim()), (vec!["left", "right"], (200, 2)));
    assert_eq!(recording.data.row(199), array![0.25, -0.25]);
    assert_says(&reader.notes()[0], "cut to the shortest");

    let refusal = |other| Reader::open(&[paths[0].clone(), other], None).err().unwrap().to_string();
    assert_says(&refusal(folder.file("short.wav", pcm(1, &[0; 100], None))), "equally long");
    assert_says(&refusal(folder.file("slow.csv", "time,x\n0,1\n0.5,2\n")), "same rate");
    assert_says(&refusal(folder.file("run.csv", "a,b\n5,1\n3,2\n")), "one file at a time");
}
