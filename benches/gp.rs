//! Times the paper's GP, seed by seed, beside another implementation of it.
//!
//!     cargo bench --bench gp -- CORPUS SEEDS [BASELINE...]
//!
//! CORPUS holds matrices. BASELINE is run with the corpus and a seed added, and prints JSON with `seconds`,
//! `evaluations` and `best_cost`, as `whodunit train` does. With `--features torch`, a GPU is timed too.

use std::process::Command;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;
use whodunit::learn::DeviceChoice;

#[derive(Deserialize)]
struct Outcome {
    seconds: f64,
    evaluations: f64,
    best_cost: f64,
}

fn main() -> Result<()> {
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench").collect_vec();
    let [corpus, seeds, baseline @ ..] = &arguments[..] else { bail!("give CORPUS SEEDS [BASELINE...]") };
    let model = tempfile::NamedTempFile::new()?;
    let ours = |device: &str| {
        let options = "train --model gp --preset paper --level line --format json".split(' ');
        let model = model.path().display().to_string();
        let rest = ["--device", device, "--out", &model, "--corpus", corpus, "--seed"];
        [env!("CARGO_BIN_EXE_whodunit")].into_iter().chain(options).chain(rest).map(String::from).collect_vec()
    };
    let mut contenders = vec![("whodunit, CPU", ours("cpu"))];
    contenders.extend(DeviceChoice::Cuda.resolve().ok().map(|_| ("whodunit, GPU", ours("cuda"))));
    contenders.extend((!baseline.is_empty()).then(|| ("baseline", [baseline, std::slice::from_ref(corpus)].concat())));

    let mut outcomes: Vec<Vec<Outcome>> = contenders.iter().map(|_| Vec::new()).collect();
    for seed in 0..seeds.parse::<u32>()? {
        for ((name, command), outcomes) in contenders.iter().zip(&mut outcomes) {
            let output = Command::new(&command[0]).args(&command[1..]).arg(seed.to_string()).output()?;
            ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
            outcomes.push(serde_json::from_slice(&output.stdout)?);
        }
    }
    for ((name, _), outcomes) in contenders.iter().zip(&outcomes) {
        let total = |of: &dyn Fn(&Outcome) -> f64| outcomes.iter().map(of).sum::<f64>();
        let (count, rate) = (outcomes.len() as f64, total(&|run| run.evaluations) / total(&|run| run.seconds));
        let cost = total(&|run| run.best_cost) / count;
        let error = (total(&|run| (run.best_cost - cost).powi(2)) / (count - 1.0).max(1.0) / count).sqrt();
        println!("{name:<14} {rate:>9.0} evaluations a second, best cost {cost:.4} ± {error:.4}");
    }
    Ok(())
}
