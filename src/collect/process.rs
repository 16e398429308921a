//! Runs commands, each in a process group of its own, and leaves none of them behind.

use std::{
    collections::HashMap,
    fmt,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, ExitStatus, Stdio},
    sync::{
        Mutex, MutexGuard, Once,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tempfile::TempDir;

use super::appetite::Appetite;
use crate::formats;

/// Between asking a group to end, which lets it write its coverage, and killing it.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(20);
const MAX_LOG_BYTES: u64 = 256 << 20;
/// For a guarded process.
const MAX_APPETITE: Appetite = Appetite { resident: 2 << 30, written: 512 << 20 };

/// The error of a run that was told to stop.
#[derive(Debug)]
pub struct Interrupted;

pub struct Supervisor<'a> {
    stop: &'a AtomicBool,
    scratch: TempDir,
    running: Mutex<HashMap<Pid, Watch>>,
    /// Groups that may outlive their leader until the run ends, such as a fixture's server.
    lingering: Mutex<Vec<Pid>>,
}

struct Watch {
    log: File,
    began: Instant,
    limits: Limits,
    cut: Option<(Cut, Instant)>,
}

/// Why a process was ended from outside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    Timeout(Duration),
    TooMuchOutput,
    TooMuchMemory,
    TooMuchWritten,
    Stop,
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub may_linger: bool,
    pub guarded: bool,
}

pub struct Ending {
    pub status: ExitStatus,
    pub cut: Option<Cut>,
    pub duration: Duration,
    /// Standard output and error together. A file, since a pipe could be held open by a grandchild.
    log: File,
}

impl Supervisor<'_> {
    pub fn with<T>(stop: &AtomicBool, work: impl FnOnce(&Supervisor) -> Result<T>) -> Result<T> {
        static SIGNALS: Once = Once::new();
        SIGNALS.call_once(stop_ignoring_signals);
        let scratch = tempfile::Builder::new().prefix("whodunit-").tempdir()?;
        let supervisor = Supervisor { stop, scratch, running: Mutex::default(), lingering: Mutex::default() };
        let (working, done) = mpsc::channel::<()>();
        let outcome = thread::scope(|scope| {
            let (supervisor, _working) = (&supervisor, working);
            scope.spawn(move || {
                while done.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                    supervisor.patrol();
                }
            });
            work(supervisor)
        });
        lock(&supervisor.lingering).drain(..).for_each(drain);
        outcome
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// A new folder, which is removed with the supervisor.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(tempfile::tempdir_in(&self.scratch)?.keep())
    }

    pub fn run(&self, command: &mut Command, limits: Limits) -> Result<Ending> {
        ensure!(!self.is_stopped(), Interrupted);
        let log = tempfile::tempfile_in(&self.scratch)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let group = Pid::from_child(&child);
        lock(&self.running).insert(group, Watch { log, began: Instant::now(), limits, cut: None });
        let status = child.wait();
        let Watch { log, cut, began, .. } =
            lock(&self.running).remove(&group).expect("only this thread removes its child");
        let duration = began.elapsed();
        if limits.may_linger && cut.is_none() {
            lock(&self.lingering).extend(test_kill_process_group(group).ok().map(|()| group));
        } else {
            drain(group);
        }
        ensure!(!self.is_stopped(), Interrupted);
        Ok(Ending { status: status?, cut: cut.map(|(cut, _)| cut), duration, log })
    }

    /// Runs a tool or a listing. Whatever instrumented code it runs leaves its counters out of the build tree.
    pub fn run_aside(&self, mut command: Command, timeout: Option<Duration>) -> Result<Ending> {
        self.run(command.env("GCOV_PREFIX", self.scratch.path().join("aside")), Limits { timeout, ..Limits::default() })
    }

    fn patrol(&self) {
        for (&group, watch) in lock(&self.running).iter_mut() {
            let appetite = if watch.limits.guarded { Appetite::of(group.as_raw_pid()) } else { Appetite::default() };
            let cut = match watch.limits.timeout {
                _ if self.is_stopped() => Cut::Stop,
                Some(timeout) if watch.began.elapsed() > timeout => Cut::Timeout(timeout),
                _ if watch.log.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) => Cut::TooMuchOutput,
                _ if appetite.resident > MAX_APPETITE.resident => Cut::TooMuchMemory,
                _ if appetite.written > MAX_APPETITE.written => Cut::TooMuchWritten,
                _ => continue,
            };
            match watch.cut {
                None => _ = kill_process_group(group, Signal::TERM),
                // One that goes on eating gets no grace.
                Some((cut, since))
                    if since.elapsed()
                        > if matches!(cut, Cut::TooMuchMemory | Cut::TooMuchWritten) { 5 * TICK } else { GRACE } =>
                {
                    _ = kill_process_group(group, Signal::KILL)
                }
                Some(_) => {}
            }
            watch.cut.get_or_insert((cut, Instant::now()));
        }
    }
}

/// Ends what is left of a group whose leader has gone.
fn drain(group: Pid) {
    if kill_process_group(group, Signal::TERM).is_ok() {
        let began = Instant::now();
        while test_kill_process_group(group).is_ok() && began.elapsed() < GRACE / 2 {
            thread::sleep(Duration::from_millis(2));
        }
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// An ignored signal stays ignored in a child, as under `nohup`, and breaks tests. One that is caught is reset by
/// `exec`, and catching it to do nothing leaves this process as it was.
fn stop_ignoring_signals() {
    for signal in [
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTERM,
        libc::SIGCHLD,
        libc::SIGALRM,
        libc::SIGUSR1,
        libc::SIGUSR2,
    ] {
        if is_ignored(signal) {
            let _ = signal_hook::flag::register(signal, std::sync::Arc::new(AtomicBool::new(false)));
        }
    }
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: without a new action, `sigaction` only fills in `current`, for which zeroes are valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

impl Ending {
    pub fn succeeded(&self) -> bool {
        self.status.success() && self.cut.is_none()
    }

    /// What it printed or, past `limit` bytes, the start and the end of that.
    pub fn output(&self, limit: u64) -> Result<String> {
        let (mut log, mut bytes) = (&self.log, Vec::new());
        let length = log.metadata()?.len();
        log.rewind()?;
        if length > limit {
            log.take(limit / 2).read_to_end(&mut bytes)?;
            bytes.extend_from_slice("\n…\n".as_bytes());
            log.seek(SeekFrom::Start(length - limit / 2))?;
        }
        log.take(limit).read_to_end(&mut bytes)?;
        Ok(io::read_to_string(formats::decode(&bytes[..]))?)
    }

    /// How it ended, unless that was by exiting.
    pub fn death(&self) -> Option<String> {
        use std::os::unix::process::ExitStatusExt;
        match (self.cut, self.status.signal()) {
            (Some(Cut::Timeout(timeout)), _) => Some(format!("timed out after {} s", timeout.as_secs_f64())),
            (Some(Cut::TooMuchOutput), _) => Some(format!("printed more than {} MB", MAX_LOG_BYTES >> 20)),
            (Some(Cut::TooMuchMemory), _) => {
                Some(format!("took more than {} GB of memory", MAX_APPETITE.resident >> 30))
            }
            (Some(Cut::TooMuchWritten), _) => Some(format!("wrote more than {} MB", MAX_APPETITE.written >> 20)),
            (_, signal) => signal.map(|signal| {
                format!(
                    "died of {}",
                    signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), String::from)
                )
            }),
        }
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the run was stopped, and the earlier results were left as they were")
    }
}

impl std::error::Error for Interrupted {}
