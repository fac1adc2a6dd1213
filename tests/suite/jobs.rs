//! How `exec` stops a whole job, and how a job fares on a terminal: a real one, with an interactive `bash`.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use pty_process::blocking::{Command, Pty};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, Folder, HTTP, Host, Process, eventually, run, send, until};

/// Runs until the test's folder is gone, so that a failure leaves nothing behind.
const WORKER: &str = r#"echo $$ > "$1.pid"; while test -e worker; do sleep 0.05; done"#;
/// Its children are an ordinary one, one that ignores SIGTERM, and an orphan in a process group of its own.
const JOB: &str = r#"
sh worker child &
(trap '' TERM; sh worker stubborn) &
bash -c 'set -m; sh worker orphan &'
echo $PPID > keeper.pid
. ./worker"#;
const MEMBERS: [&str; 4] = ["child", "stubborn", "orphan", "program"];

struct Site {
    host: Host,
    folder: Folder,
}

impl Site {
    fn new() -> Site {
        let policy = "pools: {db: {slots: {low: 1}, lease: 8s}}";
        let folder = Folder::with(&[("policies/p.yaml", policy), ("worker", WORKER), ("job", JOB)]);
        let host = Host::start(&folder, &[]);
        let exec = format!("echo $$ > exec.pid; exec {BINARY} exec --url {} --pool db --job j -- \"$@\"", host.address);
        folder.write("in-slot", exec);
        Site { host, folder }
    }

    /// Once that process has started.
    fn pid(&self, name: &str) -> Pid {
        eventually(name, || Pid::from_raw(self.folder.read(&format!("{name}.pid")).trim().parse().ok()?))
    }

    /// As `ps` has it; empty once the process has ended.
    fn state(&self, name: &str) -> String {
        let pid = self.pid(name).as_raw_nonzero().to_string();
        let state = run(self.folder.command("ps").args(["-o", "stat=", "-p", &pid])).stdout;
        if state.contains('Z') { String::new() } else { state.trim().into() }
    }

    fn survivors(&self) -> Vec<&str> {
        MEMBERS.into_iter().filter(|name| !self.state(name).is_empty()).collect()
    }

    fn start(&self, command: &[&str]) -> Process {
        Process::spawn(self.folder.command("sh").arg("in-slot").args(command).stdin(Stdio::null()))
    }

    fn wait_for_the_job(&self) {
        assert_eq!(self.survivors(), MEMBERS);
    }

    fn take_the_slot_away(&self) {
        send(HTTP.delete(self.host.url("/api/v1/pools/db/tickets/j")));
    }
}

struct Terminal {
    pty: Arc<Pty>,
    screen: Arc<Mutex<String>>,
    _shell: Process,
}

impl Terminal {
    fn open(site: &Site) -> Terminal {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        let bash = Command::new("bash").args(["--norc", "--noediting", "-i"]).env("HISTFILE", "");
        let shell = Process(bash.current_dir(site.folder.path("")).spawn(pts).unwrap());
        let terminal = Terminal { pty: Arc::new(pty), screen: Arc::default(), _shell: shell };
        let (pty, screen) = (terminal.pty.clone(), terminal.screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 1024];
            while let Ok(count @ 1..) = (&*pty).read(&mut bytes) {
                screen.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..count]));
            }
        });
        terminal
    }

    fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for a text, and forgets the screen up to its end.
    #[track_caller]
    fn expect(&self, text: &str) {
        until(text, || {
            let mut screen = self.screen.lock().unwrap();
            screen.find(text).map(|start| screen.replace_range(..start + text.len(), "")).is_some()
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the end of the screen:\n{:.2000}", self.screen.lock().unwrap());
        }
    }
}

#[test]
fn a_lost_slot_stops_all_of_a_job_on_a_terminal_and_nothing_else_in_its_pipeline() {
    let site = Site::new();
    let terminal = Terminal::open(&site);
    terminal.press("{ sh in-slot sh job program; echo status $?; } | sed s/status/got/\n");
    site.wait_for_the_job();
    site.take_the_slot_away();
    terminal.expect("got 75");
    assert_eq!(site.survivors(), [""; 0]);
}

#[test]
fn a_lost_slot_or_a_signal_stops_all_of_a_job_before_exec_ends() {
    type Ending = fn(&Site);
    let endings: [(Ending, i32); 2] =
        [(Site::take_the_slot_away, 75), (|site| kill_process(site.pid("exec"), Signal::TERM).unwrap(), 143)];
    for (end, status) in endings {
        let site = Site::new();
        let mut exec = site.start(&["sh", "job", "program"]);
        site.wait_for_the_job();
        end(&site);
        assert_eq!((exec.wait(), site.survivors()), (Some(status), vec![]));
    }
}

#[test]
fn what_a_program_leaves_behind_on_purpose_stays() {
    let site = Site::new();
    assert_eq!(site.start(&["sh", "-c", "sh worker agent & exit 3"]).wait(), Some(3));
    assert_ne!(site.state("agent"), "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_does_not_outlive_a_sigkill_to_exec_to_its_group_or_to_the_keeper() {
    let kills: [fn(&Site) -> rustix::io::Result<()>; 3] = [
        |site| kill_process(site.pid("exec"), Signal::KILL),
        |site| rustix::process::kill_process_group(site.pid("exec"), Signal::KILL),
        |site| kill_process(site.pid("keeper"), Signal::KILL),
    ];
    for kill in kills {
        let site = Site::new();
        // In a session of its own, it has no terminal even if the tests do.
        let _exec = Process::spawn(site.folder.command("setsid").args(["sh", "in-slot", "sh", "job", "program"]));
        site.wait_for_the_job();
        kill(&site).unwrap();
        until("all of it has ended", || site.survivors().is_empty());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_program_ends_even_if_exec_and_the_keeper_are_killed_at_once() {
    let site = Site::new();
    let _exec = site.start(&["sh", "job", "program"]);
    site.wait_for_the_job();
    for (name, signal) in [("exec", Signal::STOP), ("keeper", Signal::KILL), ("exec", Signal::KILL)] {
        kill_process(site.pid(name), signal).unwrap();
    }
    until("it has ended", || site.state("program").is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_suspended_job_does_not_outlive_a_killed_exec() {
    let site = Site::new();
    let terminal = Terminal::open(&site);
    terminal.press("sh in-slot sh job program\n");
    site.wait_for_the_job();
    terminal.press("\x1a");
    terminal.expect("Stopped");
    kill_process(site.pid("exec"), Signal::KILL).unwrap();
    until("all of it has ended", || site.survivors().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn no_part_of_a_job_outlives_a_sigkill_to_the_shells_job() {
    let site = Site::new();
    let terminal = Terminal::open(&site);
    terminal.press("sh in-slot sh job program &\n");
    site.wait_for_the_job();
    terminal.press("kill -9 %1\n");
    until("all of it has ended", || site.survivors().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_is_stopped_when_its_exec_is_suspended_and_does_not_renew() {
    let suspensions: [fn(&Site, &Terminal); 2] =
        [|site, _| kill_process(site.pid("exec"), Signal::STOP).unwrap(), |_, terminal| terminal.press("\x1a")];
    for suspend in suspensions {
        let site = Site::new();
        let terminal = Terminal::open(&site);
        terminal.press("sh in-slot sh job program\n");
        site.wait_for_the_job();
        suspend(&site, &terminal);
        terminal.expect("Stopped");
        until("all of it has ended", || site.survivors().is_empty());
        terminal.press("fg; echo status $?\n");
        terminal.expect("status 75");
    }
}

#[test]
fn a_second_run_of_the_same_name_waits_for_the_first() {
    let site = Site::new();
    let mut first = site.start(&["sh", "-c", "sh worker first; echo first >> log"]);
    site.pid("first");
    let mut second = site.start(&["sh", "-c", "echo second >> log"]);
    let refused = || {
        let request = HTTP.post(site.host.url("/api/v1/pools/db/tickets")).body(r#"{"job":"j"}"#);
        let ticket = site.host.url("/api/v1/pools/db/tickets/j");
        [request, HTTP.put(&ticket), HTTP.delete(&ticket)].map(|call| send(call.header("Trimtab-Holder", "third")).0)
    };
    assert_eq!(refused(), [409, 410, 200]);
    // While another `exec` comes and goes, the second has time to ask.
    site.host.ask(&["exec", "--pool", "none", "--", "true"]).fault();
    std::fs::remove_file(site.folder.path("worker")).unwrap();
    assert_eq!((first.wait(), second.wait()), (Some(0), Some(0)));
    assert_eq!(site.folder.read("log"), "first\nsecond\n");
    until("each has had its own grant", || site.host.decisions("event=grant").len() == 2);
}

#[test]
fn a_program_reads_the_terminal_and_is_suspended_and_interrupted_from_it() {
    let dialogue = r#"
echo $$ > program.pid
trap 'echo interrupted $((count += 1))' INT
echo ready
until test "$line" = bye; do read line && echo "heard $line $count"; done
exit 4"#;
    for command in
        ["sh in-slot sh dialogue", "set -o pipefail; sh in-slot sh dialogue | (trap '' INT; cat)", "bash script"]
    {
        let site = Site::new();
        site.folder.write("dialogue", dialogue);
        site.folder.write("script", "sh in-slot sh dialogue; exit $?");
        let terminal = Terminal::open(&site);
        let exchange = |keys: &str, answer: &str| {
            terminal.press(keys);
            terminal.expect(answer);
        };
        exchange(&format!("{command}\n"), "ready");
        exchange("one\n", "heard one");
        exchange("\x1a", "Stopped");
        until("it is suspended", || site.state("program").starts_with('T'));
        exchange("fg; echo status $?\ntwo\n", "heard two");
        // This one must be passed on. It comes first, or it could merge with a Ctrl-C that `exec` has yet to take.
        kill_process(site.pid("exec"), Signal::INT).unwrap();
        until("it is interrupted", || {
            // The shell acts on a signal that comes just before a `read` only after that.
            terminal.press("\n");
            terminal.screen.lock().unwrap().contains("interrupted 1")
        });
        exchange("\x03three\n", "interrupted 2");
        exchange("four\n", "heard four 2");
        exchange("bye\n", "status 4");
    }
}

#[test]
fn ctrl_c_ends_all_of_the_job_frees_its_slot_and_ends_the_script_around_it() {
    let site = Site::new();
    site.folder.write("script", "sh in-slot sh job program; touch went-on");
    let terminal = Terminal::open(&site);
    terminal.press("bash script\n");
    site.wait_for_the_job();
    terminal.press("\x03echo status $?\n");
    terminal.expect("status 130");
    assert_eq!((site.survivors(), site.folder.path("went-on").exists()), (vec![], false));
    assert_eq!(site.host.gauge(r#"trimtab_pool_running{pool="db",priority="low"}"#), Some(0.0));
}

/// Notes each signal and goes on. It waits in no other program, so it sees even two that come close together.
const LISTENER: &str = r#"
for signal in TERM INT QUIT USR1; do trap "echo $signal >> heard" $signal; done
echo $$ > program.pid
while test -e listener; do :; done"#;

impl Site {
    #[track_caller]
    fn wait_until_heard(&self, signals: &[&str]) {
        let heard = || self.folder.read("heard");
        until(&format!("it has heard {signals:?}"), || heard().matches('\n').count() >= signals.len());
        assert_eq!(heard().lines().collect::<Vec<_>>(), signals);
    }
}

#[test]
fn a_job_that_has_outlived_a_sigterm_gets_another_when_its_slot_is_lost() {
    let site = Site::new();
    site.folder.write("listener", LISTENER);
    let mut exec = site.start(&["bash", "listener"]);
    site.pid("program");
    kill_process(site.pid("exec"), Signal::TERM).unwrap();
    site.wait_until_heard(&["TERM"]);
    site.take_the_slot_away();
    assert_eq!((exec.wait(), &*site.folder.read("heard")), (Some(75), "TERM\nTERM\n"));
}

#[test]
fn a_signal_to_the_shells_job_reaches_each_part_of_it_once() {
    let site = Site::new();
    site.folder.write("listener", LISTENER);
    let terminal = Terminal::open(&site);
    terminal.press("sh in-slot bash -c 'set -m; sh worker orphan & set +m; exec bash listener' &\n");
    site.pid("program");
    site.pid("orphan");
    let mut heard = Vec::new();
    for _ in 0..8 {
        terminal.press("kill %1\n");
        heard.push("TERM");
        site.wait_until_heard(&heard);
        // This one takes the way through `exec`, behind any second SIGTERM.
        kill_process(site.pid("exec"), Signal::USR1).unwrap();
        heard.push("USR1");
        site.wait_until_heard(&heard);
    }
    assert_eq!(site.state("orphan"), "");
}

/// A second thread would give the job a signal twice, but too rarely for the test above to be sure of seeing it.
#[cfg(target_os = "linux")]
#[test]
fn the_keeper_has_a_single_thread() {
    let site = Site::new();
    let _exec = site.start(&["sh", "job", "program"]);
    site.wait_for_the_job();
    let threads = std::fs::read_dir(format!("/proc/{}/task", site.pid("keeper").as_raw_nonzero())).unwrap();
    assert_eq!(threads.count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn signals_from_outside_a_container_are_passed_on() {
    let site = Site::new();
    site.folder.write("listener", LISTENER);
    let container = ["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"];
    let inside = ["setsid", "sh", "in-slot", "bash", "listener"];
    let unshare = Process::spawn(site.folder.command("unshare").args(container).args(inside).stdin(Stdio::null()));
    site.pid("program");
    let child = run(site.folder.command("ps").args(["-o", "pid=", "--ppid", &unshare.0.id().to_string()])).stdout;
    let exec = Pid::from_raw(child.trim().parse().unwrap()).unwrap();
    kill_process(exec, Signal::INT).unwrap();
    site.wait_until_heard(&["INT"]);
    kill_process(exec, Signal::QUIT).unwrap();
    site.wait_until_heard(&["INT", "QUIT"]);
}
