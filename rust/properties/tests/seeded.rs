//! Each property on a fixed set of inputs: the seeds, damaged seeds, and generated input.

use tfproto_properties::{GENERATED, TARGETS, noise};

const ROUNDS: u64 = 600;

fn run(name: &str) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let check = |input: &[u8]| {
        let outcome = std::panic::catch_unwind(|| (target.check)(input));
        outcome.unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()))
    };
    let seeds = (target.seeds)(&[include_bytes!("../../../tests/fixtures/graph.pb").into()]);
    assert!(seeds.iter().filter(|seed| check(seed)).count() > seeds.len() / 2);

    let mut refused = 0;
    for (round, seed) in (0..ROUNDS).zip(seeds.iter().cycle()) {
        let mut steering = noise(round, 300);
        let mut damaged = seed.clone();
        damaged[usize::from_le_bytes(*steering.last_chunk().unwrap()) % seed.len()] ^= steering[1];
        refused += usize::from(!check(&damaged));
        steering[0] |= GENERATED;
        check(&steering);
    }
    assert!(refused > 0);
}

macro_rules! tests {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            run(stringify!($name));
        }
    )*};
}

tests!(binary, text, json, schemas, records, example_columns);
