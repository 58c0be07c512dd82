//! Approximate percentiles: Greenwald and Khanna's summary, as one Spark partition builds it.

/// Spark sorts this many values at a time, so their order matters only beyond it.
pub(super) const BUFFERED: usize = 50_000;
/// A summary with fewer samples is left as it is until the end.
const COMPRESSED_FROM: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub position: usize,
    /// How many values it stands for.
    pub weight: i64,
    /// How much higher its rank may be.
    pub doubt: i64,
}

/// For each fraction, the position of its percentile among `count` values, which arrive in order.
pub(super) fn positions(count: usize, fractions: &[f64], error: f64) -> Vec<usize> {
    search(&summary(count, error), fractions, error)
}

pub(super) fn search(samples: &[Sample], fractions: &[f64], error: f64) -> Vec<usize> {
    let count: i64 = samples.iter().map(|it| it.weight).sum();
    let slack = samples.iter().map(|it| it.weight + it.doubt).max().unwrap_or(0) / 2;
    let mut order: Vec<_> = (0..fractions.len()).collect();
    order.sort_by(|a, b| fractions[*a].total_cmp(&fractions[*b]));
    let (mut found, mut at, mut least) =
        (vec![samples[0].position; fractions.len()], 0, samples[0].weight);
    for index in order.into_iter().filter(|index| fractions[*index] > error) {
        let rank = (fractions[index] * count as f64).ceil() as i64;
        let is_last = fractions[index] >= 1.0 - error;
        while at + 1 < samples.len()
            && (is_last || !(least + samples[at].doubt - slack..=least + slack).contains(&rank))
        {
            at += 1;
            least += samples[at].weight;
        }
        found[index] = samples[at].position;
    }
    found
}

fn summary(count: usize, error: f64) -> Vec<Sample> {
    let (mut samples, allowance) = (Vec::new(), |seen: usize| 2.0 * error * seen as f64);
    for seen in 1..=count {
        let ends_buffer = seen % BUFFERED == 0;
        let is_certain = seen == 1 || seen == count || ends_buffer;
        let doubt = if is_certain { 0 } else { allowance(seen) as i64 };
        samples.push(Sample { position: seen - 1, weight: 1, doubt });
        if seen == count || ends_buffer && samples.len() >= COMPRESSED_FROM {
            samples = compressed(&samples, allowance(seen));
        }
    }
    samples
}

/// Merges each sample into the next while the allowance lets it. The first always stays.
pub(super) fn compressed(samples: &[Sample], allowance: f64) -> Vec<Sample> {
    let mut kept = Vec::<Sample>::new();
    for sample in samples[1..].iter().rev() {
        match kept.last_mut() {
            Some(next) if ((sample.weight + next.weight + next.doubt) as f64) < allowance => {
                next.weight += sample.weight;
            }
            _ => kept.push(*sample),
        }
    }
    kept.push(samples[0]);
    kept.reverse();
    kept
}
