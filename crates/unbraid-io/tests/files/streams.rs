use std::io::{self, Read};

use ndarray::{Array2, Axis, array};
use unbraid_io::{FrameFormat, FrameReader, FrameWriter};

use crate::{assert_says, noise};

/// A pipe that hands over its bytes in these parts, and would then wait for ever.
struct Parts<'a>(std::vec::IntoIter<&'a [u8]>);

impl Read for Parts<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.next().expect("the reader waits although it has a whole frame").read(buffer)
    }
}

fn reader(parts: Vec<&[u8]>, format: FrameFormat) -> FrameReader<Parts<'_>> {
    FrameReader::new(Parts(parts.into_iter()), format, 2).unwrap()
}

#[test]
fn frames_survive_any_cutting() {
    let data = noise(50, 2).mapv(|value| (value * 32000.0).round() / 32768.0);
    for format in ["f32le", "s16le", "csv"].map(|name| name.parse().unwrap()) {
        let mut bytes = Vec::new();
        FrameWriter::new(&mut bytes, format).write(data.view()).unwrap();
        for size in [1, 3, 8, 61, 10_000] {
            let (mut reader, mut found) = (
                reader(bytes.chunks(size).chain([&[][..]]).collect(), format),
                Array2::zeros((0, 2)),
            );
            while let Some(frames) = reader.read().unwrap() {
                found.append(Axis(0), frames.view()).unwrap();
            }
            assert_eq!((found, reader.leftover()), (data.clone(), 0));
        }
    }
}

#[test]
fn whole_frames_are_handed_on_at_once() {
    let mut binary = reader(vec![&[0, 64, 0, 192, 9], &[]], FrameFormat::S16le);
    assert_eq!(binary.read().unwrap(), Some(array![[0.5, -0.5]]));
    assert_eq!((binary.read().unwrap(), binary.leftover()), (None, 1));

    let mut text = reader(vec![b"a;b\r\n1,5;2\r\n3;", b"4\r\n5;6;7\r\n"], FrameFormat::Csv);
    assert_eq!(text.read().unwrap(), Some(array![[1.5, 2.0]]));
    assert_eq!(text.read().unwrap(), Some(array![[3.0, 4.0]]));
    assert_says(&text.read().unwrap_err().to_string(), "line 4 has 3 values");
}

#[test]
fn clipping_is_counted() {
    let mut bytes = Vec::new();
    let mut writer = FrameWriter::new(&mut bytes, FrameFormat::S16le);
    writer.write(array![[2.0, -1.0, -7.0]].view()).unwrap();
    assert_eq!((writer.clipped(), bytes), (2, vec![255, 127, 0, 128, 0, 128]));
}

#[test]
fn only_finite_values_can_be_too_large_for_floats() {
    let mut writer = FrameWriter::new(Vec::new(), FrameFormat::F32le);
    writer.write(array![[1e39, f64::INFINITY, f64::NAN, f32::MIN.into()]].view()).unwrap();
    assert_eq!(writer.clipped(), 1);
}

#[test]
fn any_line_end_ends_a_frame() {
    let mut text = reader(vec![b"a,b\r1,2\r", b"\n3,4\r5,x\r"], FrameFormat::Csv);
    assert_eq!(text.read().unwrap(), Some(array![[1.0, 2.0]]));
    assert_eq!(text.read().unwrap(), Some(array![[3.0, 4.0]]));
    assert_says(&text.read().unwrap_err().to_string(), "line 4 has \"x\"");
}
