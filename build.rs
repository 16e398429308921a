//! Embeds libtorch's folder in the binary, so that it starts without `LD_LIBRARY_PATH`, and a stamp of the code that
//! makes evidence, so that cached evidence is never stale.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

fn stamp(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(entries) = fs::read_dir(path) else { return fs::read(path).expect("a source file").hash(hasher) };
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("a source folder").path()).collect();
    paths.sort();
    paths.iter().for_each(|path| stamp(path, hasher));
}

fn main() {
    let mut hasher = DefaultHasher::new();
    for folder in ["src/domain", "src/formats", "src/source", "src/ingest", "src/evidence", "src/eval/samples.rs"] {
        println!("cargo::rerun-if-changed={folder}");
        stamp(Path::new(folder), &mut hasher);
    }
    // While working on other code, a fixed stamp keeps a corpus's cache.
    println!("cargo::rerun-if-env-changed=WHODUNIT_STAMP");
    println!(
        "cargo::rustc-env=EVIDENCE_STAMP={}",
        env::var("WHODUNIT_STAMP").unwrap_or(format!("{:x}", hasher.finish()))
    );
    // `include_dir!` does not tell cargo which files it read.
    println!("cargo::rerun-if-changed=assets/demo");
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if let (Some(_), Some(libtorch)) = (env::var_os("CARGO_FEATURE_TORCH"), env::var_os("LIBTORCH")) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", Path::new(&libtorch).join("lib").display());
        if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
            // RUNPATH rather than RPATH, so that `LD_LIBRARY_PATH` can point at another copy.
            println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags");
        }
    }
}
