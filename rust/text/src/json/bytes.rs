//! Bytes, which JSON holds as base64.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig};

const CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_padding_mode(DecodePaddingMode::Indifferent)
    .with_decode_allow_trailing_bits(true);

/// For the standard alphabet, and for the one that is safe in URLs.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn engines() -> &'static [base64::engine::Simd; 2] {
    static ENGINES: tfproto_core::Once<[base64::engine::Simd; 2]> = tfproto_core::Once::new();
    ENGINES.get_or_init(|| {
        [base64::engine::Simd::standard(CONFIG), base64::engine::Simd::url_safe(CONFIG)]
    })
}
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn engines() -> &'static [base64::engine::GeneralPurpose; 2] {
    static ENGINES: tfproto_core::Once<[base64::engine::GeneralPurpose; 2]> =
        tfproto_core::Once::new();
    ENGINES.get_or_init(|| {
        use base64::alphabet::{STANDARD, URL_SAFE};
        [STANDARD, URL_SAFE].map(|alphabet| base64::engine::GeneralPurpose::new(&alphabet, CONFIG))
    })
}

/// Appends padded base64 in the standard alphabet.
pub fn encode(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 4 * bytes.len().div_ceil(3), 0);
    // It fails only for lack of room.
    _ = engines()[0].encode_slice(bytes, &mut out[start..]);
}

/// Replaces `out` with the bytes of `text`, in either alphabet, padded or not. Says if it is valid.
pub fn decode(text: &str, out: &mut Vec<u8>) -> bool {
    engines().iter().any(|engine| {
        out.clear();
        engine.decode_vec(text, out).is_ok()
    })
}
