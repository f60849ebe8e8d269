#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| unbraid_fuzz::recording(
    &["x.vhdr", "x.eeg", "x.vmrk"],
    bytes
));
