//! Sampling with replacement, by the generators that Spark uses for it.

use super::random::replayed;
use crate::call::Call;
use crate::error::{invalid, unsupported};
use crate::{Result, Settings, Type, Typed};

/// From here on Spark draws by another method.
const MEAN_LIMIT: f64 = 40.0;
const WORDS: usize = 624;

/// How often a sample repeats each row: a Poisson number with this mean.
pub fn copies_in_sample(mean: f64, seed: i64, settings: &Settings) -> Result<Typed> {
    if mean.is_nan() || mean < 0.0 {
        return Err(invalid!("a sample's fraction cannot be {mean}"));
    }
    if mean >= MEAN_LIMIT {
        return Err(unsupported!("a sample with a fraction of {MEAN_LIMIT} or more"));
    }
    let c = Call::new("copies_in_sample", Vec::new(), settings).depending_on((mean, seed));
    let (floor, most) = ((-mean).exp(), (1000.0 * mean).ceil() as i64);
    replayed(c, Type::Int, Well::new(first_long(seed)), move |source| {
        let (mut product, mut copies) = (1.0, 0);
        while copies < most {
            product *= source.fraction();
            if product < floor {
                break;
            }
            copies += 1;
        }
        copies.into()
    })
}

/// The first number from `java.util.Random`, which seeds the first partition.
fn first_long(seed: i64) -> i64 {
    const MULTIPLIER: i64 = 0x5_DEEC_E66D;
    let next = |state: i64| state.wrapping_mul(MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
    let first = next(seed ^ MULTIPLIER);
    let [high, low] = [first, next(first)].map(|state| i64::from((state >> 16) as i32));
    (high << 32).wrapping_add(low)
}

/// The WELL19937c generator of Panneton, L'Ecuyer and Matsumoto.
#[derive(Clone)]
struct Well {
    words: [u32; WORDS],
    index: usize,
}

impl Well {
    fn new(seed: i64) -> Self {
        let mut words = [0; WORDS];
        (words[0], words[1]) = ((seed >> 32) as u32, seed as u32);
        for index in 2..WORDS {
            let earlier = i64::from(words[index - 2].cast_signed());
            words[index] = (1_812_433_253 * (earlier ^ (earlier >> 30)) + index as i64) as u32;
        }
        Self { words, index: 0 }
    }

    fn word(&mut self) -> u32 {
        const TOP: u32 = 1 << 31;
        let places = [0, 70, 179, 449, WORDS - 1, WORDS - 2].map(|it| (self.index + it) % WORDS);
        let [own, first, second, third, last, before] = places.map(|place| self.words[place]);
        let left = own ^ (own << 25) ^ first ^ (first >> 27);
        let right = (second >> 9) ^ third ^ (third >> 1);
        let carried = (last & TOP) | (before & !TOP);
        let mut word = carried ^ (left << 9) ^ (right << 21) ^ ((left ^ right) >> 21);
        self.words[places[0]] = left ^ right;
        self.words[places[4]] = word;
        self.words[places[5]] &= TOP;
        self.index = places[4];
        word ^= (word << 7) & 0xE46E_1700;
        word ^ ((word << 15) & 0x9B86_8000)
    }

    fn fraction(&mut self) -> f64 {
        let [high, low] = [self.word(), self.word()].map(|word| u64::from(word >> 6));
        (high << 26 | low) as f64 / (1_u64 << 52) as f64
    }
}
