//! What the machine can do at best.

use std::hint::black_box;

use anyhow::Result;
use fearless_simd::{Level, dispatch, prelude::*};

use crate::job::Job;

/// Independent sums: enough to hide the latency of the instruction, and few enough for 16 registers.
const CHAINS: usize = 12;
const ROUNDS: usize = 2_000_000;

/// Reports the f32 operations a second that one core reaches with nothing but fused multiply-adds.
pub fn run(job: &mut Job) -> Result<()> {
    let (mut best, level) = (0.0_f64, Level::new());
    #[cfg(target_arch = "x86_64")]
    let level = match level.as_avx2() {
        Some(held) if unbraid::kernel::instruction_set() == "avx2" => Level::Avx2(held),
        _ => level,
    };
    job.time(|| {
        let start = std::time::Instant::now();
        let operations = dispatch!(level, simd => spin(simd));
        best = best.max(operations as f64 / start.elapsed().as_secs_f64());
        anyhow::Ok(())
    })?;
    job.report("flops", best);
    Ok(())
}

#[inline(always)]
fn spin<S: Simd>(simd: S) -> usize {
    let mut sums = black_box([S::f32s::splat(simd, 1.0); CHAINS]);
    let (factor, term) =
        (S::f32s::splat(simd, black_box(0.999)), S::f32s::splat(simd, black_box(0.001)));
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    black_box(sums);
    2 * S::f32s::LEN * CHAINS * ROUNDS
}
