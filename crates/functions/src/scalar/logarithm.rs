//! The natural logarithm, rounded as Java's `StrictMath` rounds it.
//!
//! `libm` has the same method but only the first of its two final formulas, so its last digit
//! differs for about one argument in forty.

const LN_2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3DEA_39EF_3579_3C76);
const SERIES: [u64; 7] = [
    0x3FE5_5555_5555_5593,
    0x3FD9_9999_9997_FA04,
    0x3FD2_4924_9422_9359,
    0x3FCC_71C5_1D8E_78AF,
    0x3FC7_4664_96CB_03DE,
    0x3FC3_9A09_D078_C69F,
    0x3FC2_F112_DF3E_5244,
];

pub(super) fn ln(x: f64) -> f64 {
    if !(x > 0.0 && x.is_finite()) {
        return libm::log(x);
    }
    // x is 2^k * (1 + f), with 1 + f between the roots of a half and of two.
    let (mantissa, exponent) = libm::frexp(x);
    let leading = (mantissa.to_bits() >> 32) & 0xF_FFFF;
    let (f, k) = match leading >= 0x6_A09C {
        true => (mantissa - 1.0, f64::from(exponent)),
        false => (2.0 * mantissa - 1.0, f64::from(exponent - 1)),
    };
    let s = f / (2.0 + f);
    let (z, [a, b, c, d, e, g, h]) = (s * s, SERIES.map(f64::from_bits));
    let w = z * z;
    let rest = z * (a + w * (c + w * (e + w * h))) + w * (b + w * (d + w * g));
    let excess = if (leading + 2) & 0xF_FFFF < 3 {
        f * f * (0.5 - f * (1.0 / 3.0)) - k * LN_2_LOW
    } else if (0x6_147A..=0x6_B851).contains(&leading) {
        let half_square = 0.5 * f * f;
        half_square - (s * (half_square + rest) + k * LN_2_LOW)
    } else {
        s * (f - rest) - k * LN_2_LOW
    };
    k * LN_2_HIGH - (excess - f)
}
