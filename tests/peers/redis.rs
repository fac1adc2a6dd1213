//! The `redis` source on a real Redis.

use std::fs::File;

use crate::support::{Folder, Host, Process, assert_has, free_port, reading_each, recipe, run, until};

struct Redis {
    process: Process,
    port: String,
}

impl Redis {
    fn start(folder: &Folder, arguments: &[&str]) -> Redis {
        Redis::start_on(folder, free_port(), arguments)
    }

    fn start_on(folder: &Folder, port: String, arguments: &[&str]) -> Redis {
        let mut command = folder.command("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]).args(arguments);
        let redis =
            Redis { process: Process::spawn(command.stdout(File::create(folder.path("redis.log")).unwrap())), port };
        until("Redis listens", || !redis.say("PING").is_empty());
        redis
    }

    fn say(&self, words: &str) -> String {
        run(std::process::Command::new("redis-cli").args(["-p", &self.port]).args(words.split(' '))).stdout
    }

    fn say_all(&self, commands: &[&str]) {
        for command in commands {
            let answer = self.say(command);
            assert!(!answer.contains("ERR"), "{command}: {answer}");
        }
    }
}

#[test]
fn the_log_names_a_key_that_is_missing_at_the_start() {
    let folder = Folder::with(&[]);
    let redis = Redis::start(&folder, &[]);
    redis.say_all(&["RPUSH jobs a"]);
    let source = format!("broker: {{redis: 'redis://127.0.0.1:{}'}}", redis.port);
    let metrics = "right: {source: broker, length: jobs}, wrong: {source: broker, length: jbos}";
    let rules = "r: {metric: right, every: 200ms, add: {above: 9}}, w: {metric: wrong, every: 200ms, add: {above: 9}}";
    folder.write("policies/p.yaml", format!("sources: {{{source}}}\nmetrics: {{{metrics}}}\nrules: {{{rules}}}"));
    let host = Host::start(&folder, &[]);
    host.wait_for_log("metric wrong reads 0, since Redis has no key jbos");
    host.wait_ticks(3);
    assert_eq!(host.log().matches("Redis has no key").count(), 1);
}

#[test]
fn every_kind_of_key_is_counted_and_a_server_that_is_down_is_not_zero() {
    let folder = Folder::with(&[]);
    let redis = Redis::start(&folder, &[]);
    let filling =
        ["RPUSH list a", "SADD set a b", "ZADD zset 1 a 2 b 3 c", "HSET hash a 1", "XADD stream * a 1", "SET text 5"];
    redis.say_all(&filling.map(|command| format!("-n 2 {command}")).each_ref().map(|command| &**command));
    let keys = ["list", "set", "zset", "hash", "stream", "gone", "text"];
    let definitions = keys.map(|key| format!("source: r, length: {key}, default: 0"));
    let mut metrics: Vec<_> = keys.into_iter().zip(definitions.iter().map(|keys| &**keys)).collect();
    metrics.push(("several", "source: r, length: [set, gone]"));
    folder.write(
        "policies/p.yaml",
        reading_each(&format!("r: {{redis: 'redis://127.0.0.1:{}/2'}}", redis.port), &metrics),
    );
    let host = Host::start(&folder, &[]);
    let counts = [Some(1.0), Some(2.0), Some(3.0), Some(1.0), Some(1.0), Some(0.0), None];
    until("all are counted", || keys.map(|key| host.value_of(key)) == counts);
    host.wait_for(r#"trimtab_rule_value{rule="several",key="set"}"#, 2.0);
    host.wait_for(r#"trimtab_rule_value{rule="several",key="gone"}"#, 0.0);
    host.wait_for_reason("text", "the key `text` holds a string");

    redis.process.signal("STOP");
    host.wait_for_reason("gone", "no answer within 1s");
    let port = redis.port.clone();
    drop(redis);
    host.wait_for_reason("gone", "Connection refused");
    assert_eq!(keys.map(|key| host.value_of(key)), [None; 7]);

    // It is empty until it has heard from a primary, which it never does.
    let replica = Redis::start_on(&folder, port, &["--replicaof", "127.0.0.1", &free_port()]);
    host.wait_for_reason("list", "has lost its primary");
    replica.say_all(&["REPLICAOF NO ONE"]);
    until("it is read again", || host.value_of("list") == Some(0.0));
}

#[test]
fn the_lag_of_a_group_is_right_also_where_redis_does_not_know_it() {
    let folder = Folder::with(&[]);
    let redis = Redis::start(&folder, &[]);
    let metrics = [("lag", "source: r, lag: s, group: g"), ("pending", "source: r, pending: s, group: g")];
    folder
        .write("policies/p.yaml", reading_each(&format!("r: {{redis: 'redis://127.0.0.1:{}'}}", redis.port), &metrics));
    let host = Host::start(&folder, &[]);
    let expect = |lag, pending| {
        until(&format!("{lag} lag and {pending} are pending"), || {
            [host.value_of("lag"), host.value_of("pending")] == [Some(lag), Some(pending)]
        });
    };
    expect(0.0, 0.0);
    redis.say_all(&["XADD s 1-0 a 1", "XADD s 2-0 a 1", "XADD s 3-0 a 1", "XADD s 4-0 a 1", "-r 2496 XADD s * a 1"]);
    host.wait_for_reason("lag", "the stream `s` has no group `g`");
    redis.say_all(&["XGROUP CREATE s g 0", "XREADGROUP GROUP g c COUNT 3 STREAMS s >", "XACK s g 1-0"]);
    expect(2497.0, 2.0);
    redis.say_all(&["XDEL s 4-0"]);
    assert_has(&redis.say("XINFO GROUPS s"), &["lag\n\n"]);
    expect(2496.0, 2.0);
    redis.say_all(&["XTRIM s MAXLEN 10"]);
    expect(10.0, 2.0);
}

#[test]
fn tls_and_a_password_come_from_files() {
    let folder = Folder::with(&[("password", "wrong\n")]);
    crate::connections::self_signed(&folder, "server", "/CN=127.0.0.1", &[]);
    let secure = free_port();
    let tls = ["--tls-port", &secure, "--tls-cert-file", "server.pem", "--tls-key-file", "server.key"];
    let redis = Redis::start(&folder, &[&tls[..], &["--tls-ca-cert-file", "server.pem"]].concat());
    let manual = std::fs::read_to_string(crate::support::shipped("docs/sources.md")).unwrap().replace('\n', " ");
    let rights = manual.split("own needs `").nth(1).unwrap().split('`').next().unwrap();
    redis.say_all(&["RPUSH jobs a b", &format!("ACL SETUSER own on >hunter2 {rights}"), "CONFIG SET requirepass p@ss"]);
    let (login, plain) = ("basic_auth: {username: own, password_file: password}", &redis.port);
    let identity = "tls: {ca_file: server.pem, cert_file: server.pem, key_file: server.key}";
    let sources = format!(
        "secure: {{redis: 'rediss://127.0.0.1:{secure}', {identity}, {login}}}, untrusted: {{redis: 'rediss://127.0.0.1:{secure}'}},
        url: {{redis: 'redis://:p%40ss@127.0.0.1:{plain}'}}, none: {{redis: 'redis://127.0.0.1:{plain}'}},
        mistaken: {{redis: 'redis://127.0.0.1:{secure}'}}"
    );
    let names = ["secure", "untrusted", "url", "none", "mistaken"];
    let definitions = names.map(|name| format!("source: {name}, length: jobs"));
    let metrics: Vec<_> = names.into_iter().zip(definitions.iter().map(|keys| &**keys)).collect();
    folder.write("policies/p.yaml", reading_each(&sources, &metrics));
    let host = Host::start(&folder, &[]);
    host.wait_for_reason("secure", "refuses the user or the password");
    host.wait_for_reason("untrusted", "certificate");
    host.wait_for_reason("none", "needs a password");
    host.wait_for_reason("mistaken", "may need rediss://");
    folder.write("password", "hunter2\n");
    until("both log in", || [host.value_of("secure"), host.value_of("url")] == [Some(2.0); 2]);
    assert!(!host.log().contains("hunter2") && !host.log().contains("ss@"));
}

const TASKS: &str = "
import os, time, celery
app = celery.Celery('tasks', broker=os.environ['BROKER'])
app.conf.task_acks_late = True

@app.task
def work():
    open('begun', 'w').write('yes')
    while not os.path.exists('go'):
        time.sleep(0.05)
";

#[test]
fn the_recipe_scales_celery_to_its_tasks_and_back_to_zero() {
    let folder = Folder::with(&[("tasks.py", TASKS)]);
    let redis = Redis::start(&folder, &[]);
    folder.write("policies/p.yaml", recipe("Celery", "yaml").replace("6379", &redis.port).replace("15s", "100ms"));
    let host = Host::start(&folder, &[]);
    let python = |arguments: &[&str]| {
        let mut command = folder.command("python3");
        command.env("BROKER", format!("redis://127.0.0.1:{}/0", redis.port)).args(arguments);
        command
    };
    let workers = r#"trimtab_target_desired{target="celery-workers"}"#;
    host.wait_for(workers, 0.0);
    run(&mut python(&["-c", "import tasks; [tasks.work.delay() for _ in range(45)]"])).success();
    host.wait_for(workers, 5.0);

    let log = File::create(folder.path("worker.log")).unwrap();
    let mut worker = python(&["-m", "celery", "-A", "tasks", "worker", "--pool", "threads", "--concurrency", "2"]);
    let _worker = Process::spawn(worker.stdout(log.try_clone().unwrap()).stderr(log));
    until("a task runs", || folder.read("begun") == "yes");
    until("those that are held count too", || {
        redis.say("HLEN unacked").trim() != "0" && host.value_of("celery-load") == Some(45.0)
    });
    folder.write("go", "");
    host.wait_for(workers, 0.0);
}
