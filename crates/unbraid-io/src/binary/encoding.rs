//! Samples of a fixed width, to and from f64.

use audio_codec_algorithms::{decode_alaw, decode_ulaw, encode_alaw, encode_ulaw};
use half::f16;

/// How one sample is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    pub kind: Kind,
    /// Bytes: 1 to 8 for whole numbers; 2, 4 or 8 for floats; 1 for the telephone codes.
    pub width: usize,
    pub big_endian: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    MuLaw,
    ALaw,
}

/// The physical value is `stored * gain + offset`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    pub gain: f64,
    pub offset: f64,
}

impl Scale {
    pub const NONE: Self = Self::by(1.0);

    /// Adding -0 changes no value, whereas adding 0 would turn -0 into 0.
    pub const fn by(gain: f64) -> Self {
        Self { gain, offset: -0.0 }
    }

    #[inline(always)]
    pub fn physical(self, stored: f64) -> f64 {
        stored * self.gain + self.offset
    }

    #[inline(always)]
    pub fn stored(self, physical: f64) -> f64 {
        if self == Self::NONE { physical } else { (physical - self.offset) / self.gain }
    }
}

/// The least number that becomes infinite in 32 bits: half a step above the greatest that fits.
const F32_OVERFLOW: f64 = f32::MAX as f64 + (1_u128 << 103) as f64;
/// A sum with this has no bits left for a fraction, and its lowest bits are the other number's.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// The nearest whole number, without the library call that `round` costs on plain x86-64.
#[inline(always)]
pub fn nearest(value: f64) -> i64 {
    (value + 0.499_999_999_999_999_94_f64.copysign(value)) as i64
}

impl Encoding {
    pub const I16: Self = Self::little(Kind::Signed, 2);
    pub const I24: Self = Self::little(Kind::Signed, 3);
    pub const F32: Self = Self::little(Kind::Float, 4);
    pub const F64: Self = Self::little(Kind::Float, 8);

    pub const fn little(kind: Kind, width: usize) -> Self {
        Self { kind, width, big_endian: false }
    }

    /// The least and the greatest whole number that fit.
    pub fn range(self) -> (i64, i64) {
        let unused = 64 - 8 * self.width;
        match self.kind {
            Kind::Unsigned => (0, (u64::MAX >> unused).min(i64::MAX as u64) as i64),
            Kind::MuLaw | Kind::ALaw => Self::I16.range(),
            _ => (i64::MIN >> unused, i64::MAX >> unused),
        }
    }

    pub fn decode(self, bytes: &[u8], scale: Scale, out: &mut [f64]) {
        let job = Decoding { bytes, big_endian: self.big_endian, scale, out };
        match (self.kind, self.width) {
            (Kind::Signed, 1) => job.run(|b| i8::from_le_bytes(b).into()),
            (Kind::Signed, 2) => job.run(|b| i16::from_le_bytes(b).into()),
            (Kind::Signed, 3) => {
                job.run(|[a, b, c]| (i32::from_le_bytes([0, a, b, c]) >> 8).into())
            }
            (Kind::Signed, 4) => job.run(|b| i32::from_le_bytes(b).into()),
            (Kind::Signed, 5) => job.run(signed::<5>),
            (Kind::Signed, 6) => job.run(signed::<6>),
            (Kind::Signed, 7) => job.run(signed::<7>),
            (Kind::Signed, _) => job.run(signed::<8>),
            (Kind::Unsigned, 1) => job.run(|[b]| b.into()),
            (Kind::Unsigned, 2) => job.run(|b| u16::from_le_bytes(b).into()),
            (Kind::Unsigned, 4) => job.run(|b| u32::from_le_bytes(b).into()),
            (Kind::Unsigned, _) => job.run(|b| u64::from_le_bytes(b) as f64),
            (Kind::Float, 2) => job.run(|b| f16::from_le_bytes(b).into()),
            (Kind::Float, 4) => job.run(|b| f32::from_le_bytes(b).into()),
            (Kind::Float, _) => job.run(f64::from_le_bytes),
            (Kind::MuLaw, _) => job.run(|[b]| decode_ulaw(b).into()),
            (Kind::ALaw, _) => job.run(|[b]| decode_alaw(b).into()),
        }
    }

    /// Stores `values` in `out`, and returns how many did not fit: those become the nearest value
    /// that does, and a missing whole number becomes zero. Only whole numbers have a `scale`, and
    /// its gain must be a power of two.
    pub fn encode(self, values: &[f64], scale: Scale, out: &mut [u8]) -> usize {
        let (least, greatest) = self.range();
        let wide = |value: f64| {
            let rounded = nearest(scale.stored(value));
            let stored = rounded.max(least).min(greatest);
            (stored, stored != rounded || value.is_nan())
        };
        // The same for up to 32 bits, in steps that the compiler can take for several at once.
        let (low, high, per_unit) = (least as f64, greatest as f64, scale.gain.recip());
        let whole = |value: f64| {
            let stored = (value - scale.offset) * per_unit;
            let rounded = (stored + ROUNDER) - ROUNDER;
            let fitted = if stored.is_nan() { 0.0 } else { rounded.clamp(low, high) };
            ((fitted + ROUNDER).to_bits() as i64, fitted != rounded)
        };
        let misfits = match (self.kind, self.width) {
            (Kind::Float, 2) => store(values, out, |value| {
                let stored = f16::from_f64(value);
                (stored.to_le_bytes(), stored.is_finite() != value.is_finite())
            }),
            (Kind::Float, 4) => store(values, out, |value| {
                ((value as f32).to_le_bytes(), (F32_OVERFLOW..f64::INFINITY).contains(&value.abs()))
            }),
            (Kind::Float, _) => store(values, out, |value| (value.to_le_bytes(), false)),
            (Kind::MuLaw | Kind::ALaw, _) => store(values, out, |value| {
                let compand = if self.kind == Kind::MuLaw { encode_ulaw } else { encode_alaw };
                let (stored, misfit) = whole(value);
                ([compand(stored as i16)], misfit)
            }),
            (_, 1) => store_whole::<1>(values, out, whole),
            (_, 2) => store_whole::<2>(values, out, whole),
            (_, 3) => store_whole::<3>(values, out, whole),
            (_, 4) => store_whole::<4>(values, out, whole),
            (_, 5) => store_whole::<5>(values, out, wide),
            (_, 6) => store_whole::<6>(values, out, wide),
            (_, 7) => store_whole::<7>(values, out, wide),
            _ => store_whole::<8>(values, out, wide),
        };
        if self.big_endian {
            out.chunks_exact_mut(self.width).for_each(<[u8]>::reverse);
        }
        misfits
    }
}

struct Decoding<'a> {
    bytes: &'a [u8],
    big_endian: bool,
    scale: Scale,
    out: &'a mut [f64],
}

impl Decoding<'_> {
    fn run<const N: usize>(self, little_endian: impl Fn([u8; N]) -> f64) {
        for (value, &(mut sample)) in self.out.iter_mut().zip(self.bytes.as_chunks::<N>().0) {
            if self.big_endian {
                sample.reverse();
            }
            *value = self.scale.physical(little_endian(sample));
        }
    }
}

fn signed<const N: usize>(sample: [u8; N]) -> f64 {
    let mut wide = [0; 8];
    wide[8 - N..].copy_from_slice(&sample);
    (i64::from_le_bytes(wide) >> (64 - 8 * N)) as f64
}

fn store<const N: usize>(
    values: &[f64],
    out: &mut [u8],
    encode: impl Fn(f64) -> ([u8; N], bool),
) -> usize {
    let mut misfits = 0_usize;
    for (sample, &value) in out.as_chunks_mut::<N>().0.iter_mut().zip(values) {
        let misfit;
        (*sample, misfit) = encode(value);
        misfits = misfits.wrapping_add(misfit.into());
    }
    misfits
}

fn store_whole<const N: usize>(
    values: &[f64],
    out: &mut [u8],
    whole: impl Fn(f64) -> (i64, bool),
) -> usize {
    store(values, out, |value| {
        let (stored, misfit) = whole(value);
        (*stored.to_le_bytes().first_chunk::<N>().expect("the width is at most 8"), misfit)
    })
}
