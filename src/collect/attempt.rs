//! Runs one test, as often as it takes to know its verdict and its coverage.

use std::{fs, path::PathBuf, sync::RwLock, time::Duration};

use anyhow::Result;
use itertools::Itertools;

use super::{
    Interrupted, Recipe, Round,
    counters::Counters,
    frameworks::Ran,
    plan::{Job, Plan},
    process::{Cut, Ending, Limits, Supervisor},
    shim,
    stack::Frame,
};
use crate::{
    domain::{MAX_OUTPUT_BYTES, Test, Verdict},
    formats::Section,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const SHOWN_FRAMES: usize = 20;

pub struct Runner<'a> {
    recipe: &'a Recipe,
    plan: &'a Plan,
    round: Round<'a>,
    supervisor: &'a Supervisor<'a>,
    counters: &'a Counters,
    /// Shared by tests that run side by side, and held alone by one that must not be disturbed.
    floor: RwLock<()>,
}

#[derive(Clone)]
pub struct Outcome {
    pub test: Test,
    pub covered: bool,
    pub death: Option<String>,
    /// Whether whodunit ended it, at one of its limits.
    pub stopped: bool,
    pub duration: Duration,
    /// Why it did not run, if it should have.
    pub problem: Option<String>,
}

/// One worker's folder for counters.
pub struct Bench {
    home: PathBuf,
    uses: usize,
}

impl Bench {
    pub fn new(supervisor: &Supervisor) -> Result<Self> {
        let home = supervisor.folder()?;
        fs::create_dir(home.join("0"))?;
        Ok(Self { home, uses: 0 })
    }

    /// Renaming keeps the subfolders, which saves making them again, and leaves a stray process of the last test
    /// writing to a path that nobody reads.
    fn next_prefix(&mut self) -> Result<PathBuf> {
        self.uses += 1;
        let prefix = self.home.join(self.uses.to_string());
        fs::rename(self.home.join((self.uses - 1).to_string()), &prefix)?;
        Ok(prefix)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.home);
    }
}

struct Attempt {
    ending: Ending,
    verdict: Verdict,
    /// What failed it, where its own output may not say.
    remark: Option<String>,
    ran_nothing: bool,
    section: Option<Section>,
    stack: Vec<Frame>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Verdict,
    /// A verdict that no other test had a hand in, as through a file that both write.
    VerdictAlone,
    /// The coverage of a program that died without the crash shim.
    Rescue,
}

impl<'a> Runner<'a> {
    pub fn new(
        recipe: &'a Recipe,
        plan: &'a Plan,
        round: Round<'a>,
        supervisor: &'a Supervisor<'a>,
        counters: &'a Counters,
    ) -> Self {
        Self { recipe, plan, round, supervisor, counters, floor: RwLock::default() }
    }

    pub fn run(&self, index: usize, bench: &mut Bench, set_up: bool) -> Result<(Outcome, Option<Section>)> {
        let job = &self.plan.jobs[index];
        let not_run = |problem| {
            let (test, duration) = (job.test.clone(), Duration::ZERO);
            Ok((Outcome { test, covered: false, death: None, stopped: false, duration, problem }, None))
        };
        let missing = self.plan.entries[job.entry].rules.required_files.iter().find(|file| !file.exists());
        match missing {
            _ if job.disabled => return not_run(None),
            _ if job.launch.program.as_os_str().is_empty() => {
                return not_run(Some("did not run: its program has not been built".into()));
            }
            Some(file) => return not_run(Some(format!("did not run: it requires {}", file.display()))),
            _ if !set_up => return not_run(Some("did not run: its fixture was not set up".into())),
            None => {}
        }
        let mut first = match self.attempt(index, bench, Purpose::Verdict)? {
            Ok(attempt) if attempt.ran_nothing => return not_run(Some("ran no test: its filter matches none".into())),
            Ok(attempt) => attempt,
            Err(error) => return not_run(Some(format!("did not run: {error:#}"))),
        };
        let (mut flaky, mut output) = (false, String::new());
        if first.verdict == Verdict::Failed {
            // A hang is tried once more, and holds nobody up meanwhile.
            let (retries, purpose) = match first.ending.cut {
                Some(Cut::Timeout(_)) => (self.round.retries.min(1), Purpose::Verdict),
                _ => (self.round.retries, Purpose::VerdictAlone),
            };
            for _ in 0..retries {
                flaky = self.attempt(index, bench, purpose)?.is_ok_and(|again| again.verdict == Verdict::Passed);
                if flaky {
                    break;
                }
            }
            if first.section.is_none()
                && !flaky
                && let Ok(rescued) = self.attempt(index, bench, Purpose::Rescue)?
            {
                (first.section, first.stack) = (rescued.section, rescued.stack);
            }
            output = first.story(job)?;
        }
        let test = Test { flaky, ..Test::new(&job.test.suite, &job.test.name, first.verdict, &output) };
        let section = first
            .section
            .filter(|_| first.verdict != Verdict::Skipped)
            .map(|section| Section { name: test.id(), ..section });
        let Ending { cut, duration, .. } = first.ending;
        let (covered, death) = (section.is_some(), first.ending.death());
        Ok((Outcome { test, covered, death, stopped: cut.is_some(), duration, problem: None }, section))
    }

    /// The inner error is that of a test that could not be started; the outer one ends the run.
    fn attempt(&self, index: usize, bench: &mut Bench, purpose: Purpose) -> Result<Result<Attempt>> {
        let job = &self.plan.jobs[index];
        let (rules, prefix) = (&self.plan.entries[job.entry].rules, bench.next_prefix()?);
        let (mut command, report) = (job.launch.command(), prefix.join("report"));
        // Counts add up in an existing file, so each test starts from an empty folder.
        command.env("GCOV_PREFIX", &prefix).env_remove("GCOV_PREFIX_STRIP").envs(self.round.variable);
        job.framework.iter().for_each(|framework| framework.ask_for_report(&mut command, &report));
        if purpose == Purpose::Rescue {
            let Ok(library) = shim::rescue_library() else { return Ok(Err(anyhow::anyhow!("no C compiler"))) };
            let options = std::env::var("ASAN_OPTIONS").unwrap_or_default() + ":verify_asan_link_order=0";
            command.env("LD_PRELOAD", library).env("ASAN_OPTIONS", options);
        }
        let timeout = self
            .round
            .timeouts
            .get(index)
            .copied()
            .or(self.recipe.timeout)
            .or(rules.timeout)
            .unwrap_or(DEFAULT_TIMEOUT);
        let floor = if purpose == Purpose::VerdictAlone {
            (None, Some(self.floor.write()))
        } else {
            (Some(self.floor.read()), None)
        };
        let ending = match self.supervisor.run(
            &mut command,
            Limits { timeout: Some(timeout), may_linger: !rules.sets_up.is_empty(), guarded: self.round.guarded },
        ) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => return Ok(Err(error)),
            Ok(ending) => ending,
        };

        drop(floor);

        let output =
            if job.framework.is_some() || rules.read_output() { ending.output(16 << 20)? } else { String::new() };
        let (mut verdict, mut remark) = rules.judge(&ending, &output);
        let ran = job.framework.filter(|_| ending.death().is_none()).map(|framework| framework.ran(&output, &report));
        match (ran, verdict) {
            (Some(Ran::OnlySkips), _) => verdict = Verdict::Skipped,
            (Some(Ran::Unfinished), Verdict::Passed) => {
                (verdict, remark) = (Verdict::Failed, Some("exited before the test had ended".into()))
            }
            // The framework has said what failed, better than an exit code can.
            (Some(Ran::Tests), _) if !ending.status.success() => remark = None,
            _ => {}
        }
        let (section, stack) = self.counters.take(&prefix, self.supervisor)?;
        Ok(Ok(Attempt { ending, verdict, remark, ran_nothing: ran == Some(Ran::Nothing), section, stack }))
    }
}

impl Attempt {
    /// A failure's output, then how and where it ended.
    fn story(&self, job: &Job) -> Result<String> {
        let printed = self.ending.output(MAX_OUTPUT_BYTES as u64)?;
        let printed = job.framework.map_or(printed.clone(), |framework| framework.trim(&printed));
        let ending = self.ending.death().or(self.remark.clone());
        // Without an ending to explain, the stack is that of a child that was meant to die, as in a death test.
        let frames = self
            .stack
            .iter()
            .filter(|_| ending.is_some())
            .unique_by(|frame| (&frame.file, frame.line))
            .take(SHOWN_FRAMES);
        let frames = frames
            .enumerate()
            .map(|(depth, frame)| format!("#{depth} {} at {}:{}", frame.function, frame.file, frame.line));
        let ending = ending.as_ref().map(|ending| format!("The test {ending}"));
        Ok([printed.trim().to_owned()]
            .into_iter()
            .chain(ending)
            .chain(frames)
            .filter(|part| !part.is_empty())
            .join("\n"))
    }
}
