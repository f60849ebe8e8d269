//! Storage that starts on a cache line. A vector load that straddles two lines costs double.

use std::ops::{Deref, DerefMut};

/// f32 values in one cache line, which is also the widest vector.
pub const LINE: usize = 16;

/// A zeroed f32 buffer that starts on a cache line.
#[derive(Debug, Default)]
pub struct Aligned {
    storage: Vec<f32>,
    start: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let mut storage = super::memory::zeros::<f32>(len + LINE).expect("out of memory");
        let start = storage.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        storage.truncate(start + len);
        Self { storage, start }
    }
}

impl From<&[f32]> for Aligned {
    fn from(values: &[f32]) -> Self {
        let mut copy = Self::zeros(values.len());
        copy.copy_from_slice(values);
        copy
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..]
    }
}
