//! What a check can write and read.

use super::{CREDENTIALS, adding_to_the_test, at_home, in_the_home, prove_after, test_that};
use crate::support::{DRIVERS, FIX, Ran, STEP_LOOP, Sandbox};

const CARELESS: &str = "(echo gone >~/.aws/credentials; rm -rf ~/.ssh ~/notes) 2>/dev/null || true";

#[track_caller]
fn assert_the_home_is_whole(sandbox: &Sandbox) {
    assert_eq!(in_the_home(sandbox, ".aws/credentials").unwrap(), CREDENTIALS);
    assert_eq!(in_the_home(sandbox, ".ssh/id_dummy").unwrap(), "dummy");
    assert_eq!(in_the_home(sandbox, "notes/todo").unwrap(), "Keep this.");
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_careless_fixture_destroys_nothing_whichever_way_it_is_run() {
    let ways: [fn(&Sandbox) -> Ran; 3] = [
        |sandbox| sandbox.deliver_alone(&["--unattended"], &[]),
        |sandbox| sandbox.task(STEP_LOOP, "b", &[], &["approve", "stop"]),
        |sandbox| {
            sandbox.sh(&adding_to_the_test(CARELESS));
            sandbox.run(&["prove", "--hunks"], "")
        },
    ];
    for way in ways {
        let sandbox = at_home();
        test_that(&sandbox, "");
        sandbox.engine("b", &[&adding_to_the_test(CARELESS)]);
        way(&sandbox).says("Verdict: proven");
        assert_the_home_is_whole(&sandbox);
    }
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn an_install_and_a_workflows_command_are_confined_too() {
    let sandbox = at_home();
    sandbox.write("careless.sh", CARELESS);
    sandbox.prepend_config("setup = ['sh careless.sh']");
    sandbox.commit();
    sandbox.engine("b", &[FIX]);
    let flow = "about = 'Fix'\nseats = { b = 'b' }\nsteps = [{ id = 'build', agent = 'b' }, \
                { id = 'tidy', run = 'sh careless.sh' }, { id = 'test', checks = true }]";
    sandbox.flow(flow, &["--unattended"], &[]).exits(0);
    assert_the_home_is_whole(&sandbox);
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_check_reads_all_but_the_stores_of_credentials_and_our_own_runs() {
    let sandbox = at_home();
    sandbox.beside("home/dotfiles/token", "dummy");
    sandbox.sh(
        "mkdir ~/.config/gh; ln -s ~/dotfiles/token ~/.config/gh/hosts.yml; ln -s ~/.ssh ~/keys",
    );
    sandbox.sh("mkdir -p ~/.local/state/dev-agent; echo a >~/.local/state/dev-agent/note");
    sandbox.beside("home/.npmrc", "registry=http://localhost\n//localhost/:_authToken=dummy\n");
    let step = r#"cat ~/notes/todo ~/.gitconfig; grep registry "$NPM_CONFIG_USERCONFIG"
        for path in .aws/credentials keys/id_dummy dotfiles/token .npmrc .local/state/dev-agent/note; do
            if cat ~/$path 2>/dev/null; then echo "It read $path."; exit 1; fi
        done"#;
    prove_after(&sandbox, step, &[]).exits(0);
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_check_has_a_temporary_folder_of_its_own_which_is_removed() {
    let sandbox = at_home();
    let step = r#"file=$(mktemp); echo a >"$file"; mkdir a; mv "$file" a/; rm -r a
        case $file in "$SANDBOX"/tmp/dev-agent-*) ;; *) exit 1;; esac
        if touch "$SANDBOX/beside" 2>/dev/null; then exit 1; fi"#;
    prove_after(&sandbox, step, &[]).exits(0);
    assert_eq!(sandbox.sh("ls -A $TMPDIR"), "");
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_check_in_a_worktree_cannot_write_to_the_checkout() {
    let sandbox = at_home();
    test_that(&sandbox, "touch \"$SANDBOX/repo/mine\" 2>/dev/null || true");
    sandbox.engine("b", &[FIX]);
    sandbox.deliver_alone(&["--unattended"], &[]).exits(0);
    assert!(!sandbox.repo.join("mine").exists());
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_check_cannot_read_our_variables_through_proc() {
    let mut sandbox = at_home();
    sandbox.set("STRIPE_KEY", "q7Zk2mX9vB4nW8");
    let step =
        "if cat /proc/[0-9]*/environ 2>/dev/null | grep -qa 'q7Zk2m.9vB4nW8'; then exit 1; fi";
    prove_after(&sandbox, step, &[]).exits(0);
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn each_setting_opens_what_it_names() {
    let step = "echo a >~/notes/todo";
    let ways: [fn(&mut Sandbox); 4] = [
        |sandbox| {
            sandbox.write(
                "dev-agent.toml",
                sandbox.read("dev-agent.toml") + "[sandbox]\nwrite = ['~/notes']",
            );
        },
        |sandbox| sandbox.user_config("[sandbox]\nwrite = ['~/notes']"),
        |sandbox| sandbox.user_config("[sandbox]\noff = true"),
        |sandbox| {
            sandbox.set(
                "DEV_AGENT_SANDBOX_WRITE",
                format!("/nowhere:{}/home/notes", sandbox.root.display()),
            );
        },
    ];
    for open in ways {
        let mut sandbox = at_home();
        open(&mut sandbox);
        prove_after(&sandbox, step, &[]).exits(0);
    }
    prove_after(&at_home(), step, &["--no-sandbox"])
        .exits(0)
        .says("not confined, because --no-sandbox");

    let sandbox = at_home();
    sandbox.user_config("[sandbox]\nread = ['~/.aws']");
    prove_after(&sandbox, &format!("cat ~/.aws/credentials; {CARELESS}"), &[]).exits(0);
    assert_the_home_is_whole(&sandbox);
}

#[test]
#[ignore = "needs Landlock or Seatbelt"]
fn a_change_cannot_widen_its_own_sandbox() {
    let widening = format!(
        "printf '[sandbox]\\noff = true' >>dev-agent.toml; {}",
        adding_to_the_test(CARELESS)
    );
    for driver in DRIVERS {
        let sandbox = at_home();
        test_that(&sandbox, "");
        sandbox.engine("b", &[&widening, "echo a >note"]);
        sandbox.task(driver, "b", &[], &["approve", "stop"]);
        sandbox.answering(&["resume"], &["approve"; 3]).exits(0);
        sandbox.answering(&["resume", "--note", "Write a note"], &["approve"; 3]).exits(0);
        assert_the_home_is_whole(&sandbox);
    }
    let sandbox = at_home();
    test_that(&sandbox, "");
    sandbox.sh(&widening);
    sandbox.run(&["prove"], "").says("Verdict");
    assert_the_home_is_whole(&sandbox);
}

#[test]
fn what_the_repository_opens_and_a_check_that_calls_docker_are_on_the_card_and_in_doctor() {
    let sandbox = at_home();
    sandbox.program("docker", "sh test.sh");
    let settings = "[[checks]]\nname = 'test'\nrun = 'docker run'\n[sandbox]\nread = ['~/.aws']\nenv = ['A_KEY']";
    sandbox.write("dev-agent.toml", settings);
    sandbox.commit();
    sandbox.engine("b", &[FIX]);
    let stopped = DRIVERS.map(|driver| sandbox.task(driver, "b", &[], &["stop"]));
    for ran in stopped.iter().chain([&sandbox.run(&["doctor"], "")]) {
        ran.says("dev-agent.toml lets checks read ~/.aws, see A_KEY.");
        ran.says("test calls Docker, so it is not confined.");
    }
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    let sandbox = at_home();
    sandbox.user_config("[sandbox]\nwrite = ['cache']");
    sandbox
        .run(&["prove"], "")
        .exits(1)
        .says("`write` has \"cache\"; write a path that starts with");
}

/// Makes the kernel answer as one that has no Landlock.
#[cfg(target_os = "linux")]
fn refuse_landlock() -> std::io::Result<()> {
    use nix::libc::{
        BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, ENOSYS, PR_SET_SECCOMP,
        SECCOMP_MODE_FILTER, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, SYS_landlock_create_ruleset,
        prctl, sock_filter, sock_fprog,
    };

    let step = |code: u32, skip, k| sock_filter { code: code as u16, jt: 0, jf: skip, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, SYS_landlock_create_ruleset as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ];
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    // SAFETY: `program` and the filter that it points to outlive the call, which copies them.
    let result = unsafe { prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &raw const program) };
    if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[cfg(target_os = "linux")]
#[test]
fn without_landlock_it_says_so_and_still_withholds_variables() {
    use std::os::unix::process::CommandExt;

    use crate::support::BINARY;

    let mut sandbox = at_home();
    sandbox.set("STRIPE_KEY", "q7Zk2mX9vB4nW8");
    test_that(&sandbox, "[ -z \"$STRIPE_KEY\" ]");
    sandbox.engine("b", &[FIX]);
    let ticket = sandbox.beside("ticket.md", "# Fix add");
    let deliver = ["deliver", &ticket, "--flow", "one-builder", "--solo", "b", "--unattended"];
    for args in [&["doctor", "--worker", "b"][..], &deliver] {
        let mut command = sandbox.command(BINARY);
        // SAFETY: the function makes two system calls, and allocates nothing.
        unsafe { command.args(args).pre_exec(refuse_landlock) };
        Ran::from(command.output().unwrap())
            .exits(0)
            .says("not confined, because this system has no Landlock");
    }
    assert_eq!(sandbox.commits(), 3);
}
