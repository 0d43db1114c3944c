//! Writes a starting corpus for each fuzz target: `seeds CORPUS_FOLDER [REAL_FILE ...]`.

use std::path::Path;
use std::{env, fs, io};

use tfproto_properties::{GENERATED, TARGETS, noise};

fn main() -> io::Result<()> {
    let corpus = env::args().nth(1).ok_or(io::Error::other("name the corpus folder"))?;
    let files = env::args().skip(2).map(fs::read).collect::<io::Result<Vec<_>>>()?;
    for target in TARGETS {
        let folder = Path::new(&corpus).join(target.name);
        fs::create_dir_all(&folder)?;
        let steering = (0..64).map(|at| [vec![GENERATED | at], noise(at.into(), 200)].concat());
        for (at, seed) in (target.seeds)(&files).into_iter().chain(steering).enumerate() {
            fs::write(folder.join(format!("seed-{at}")), seed)?;
        }
    }
    Ok(())
}
