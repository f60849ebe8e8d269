use rand::SeedableRng;

/// The one generator behind every seed. Its sequence is the same on every platform.
pub(crate) type Random = rand::rngs::Xoshiro256PlusPlus;

/// A generator for one of a seed's independent streams, so that parallel jobs share no state.
pub(crate) fn seeded(seed: u64, stream: u64) -> Random {
    Random::seed_from_u64(seed ^ stream.wrapping_mul(0xD1B5_4A32_D192_ED03))
}
