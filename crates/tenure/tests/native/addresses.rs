//! `symbolize -e` on a file that has its debug information.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use tenure_testkit::{program, stdout_of};

use crate::{Scratch, assert_has};

#[test]
fn every_combination_of_flags_prints_what_gnu_addr2line_does() {
    let Some(scratch) = Scratch::with_library("-gdwarf-4") else { return };
    let addresses = scratch.addresses("lib.so") + "0 ffffff";
    for set in 0..64 {
        let flags = ["-a ", "-f ", "-i ", "-C ", "-p ", "-s "].into_iter().enumerate();
        let flags: String = flags.filter(|(bit, _)| set >> bit & 1 == 1).map(|(_, f)| f).collect();
        let arguments = format!("{flags} -e lib.so {addresses}");
        let ours = scratch.run(&format!("symbolize {arguments}"));
        assert_eq!(ours.stdout, scratch.expected(&arguments), "{flags}");
        assert_has(&ours.stderr, "0: not in the file's code");
    }
}

#[test]
fn styles_and_sections_are_taken_as_by_gnu_addr2line() {
    let Some(scratch) = Scratch::with_library("-gdwarf-4") else { return };
    let offsets: String = (0..2000).step_by(7).map(|offset| format!("{offset:#x} ")).collect();
    let addresses = scratch.addresses("lib.so");
    for flags in ["--demangle", "--demangle=gnu-v3 -r", "--demangle=none", "--demangle=rust -R"] {
        let arguments = format!("-f {flags} -e lib.so {addresses}");
        assert_eq!(
            scratch.run(&format!("symbolize {arguments}")).stdout,
            scratch.expected(&arguments),
            "{flags}"
        );
    }
    let lines = |text: String| {
        text.lines().filter(|it| it.contains("shapes.cpp")).map(str::to_owned).collect::<Vec<_>>()
    };
    let arguments = format!("-ap -j .text -e lib.so {offsets}");
    let expected = lines(scratch.expected(&arguments));
    assert!(!expected.is_empty());
    assert_eq!(lines(scratch.run(&format!("symbolize {arguments}")).stdout), expected);
}

#[test]
fn every_encoding_gives_the_same_answers() {
    let Some(scratch) = Scratch::with_library("-gdwarf-4") else { return };
    let addresses = scratch.addresses("lib.so");
    let expected = scratch.expected(&format!("-fiCap -e lib.so {addresses}"));
    assert_has(&expected, " (inlined by) shapes::Box::volume() const at ");
    let check = |name: &str| {
        let ours = scratch.lookup(&format!("-e {name}"), &addresses);
        assert_eq!((ours.stdout.as_str(), ours.stderr.as_str()), (expected.as_str(), ""), "{name}");
    };
    for options in ["-gdwarf-3", "-gdwarf-5", "-gdwarf64", "-gz"] {
        scratch.build(&format!("lib{options}"), options);
        check(&format!("lib{options}"));
    }
    scratch.shell(
        "objcopy --compress-debug-sections=zlib-gnu lib.so gnu.so
         objcopy --compress-debug-sections=zstd lib.so zstd.so
         objcopy --remove-section .debug_aranges lib.so none.so
         objcopy --dump-section .debug_aranges=ranges lib.so
         head -c $(( $(od -An -tu4 -N4 ranges) + 4 )) ranges > first
         objcopy --update-section .debug_aranges=first lib.so some.so",
    );
    ["gnu.so", "zstd.so", "none.so", "some.so"].into_iter().for_each(check);
    if program("dwz").is_some() {
        for (name, option) in [("dwz", ""), ("dwz5", "--dwarf-5")] {
            scratch.shell(&format!(
                "cp lib-gdwarf-5 {name}.so; cp {name}.so twin.so
                 dwz {option} -m {name}.shared {name}.so twin.so"
            ));
            check(&format!("{name}.so"));
            scratch.shell(&format!("objcopy --remove-section .debug_aranges {name}.so twin.so"));
            check("twin.so");
            scratch.shell(&format!("rm {name}.shared"));
            assert_has(&scratch.lookup(&format!("-e {name}.so"), &addresses).stderr, "supplement");
        }
    }
}

#[test]
fn references_between_units_are_followed() {
    let Some(scratch) = Scratch::with_library("-flto -gdwarf-4") else { return };
    let ours = scratch.lookup("-s -e lib.so", &scratch.addresses("lib.so"));
    assert_has(
        &ours.stdout,
        "shapes::Box::face() const at shapes.hpp:8\n (inlined by) shapes::Box::vol",
    );
}

#[test]
fn discarded_code_claims_no_address_and_a_static_function_has_its_parameters() {
    let Some(scratch) = Scratch::with_library("-DTRAPS") else { return };
    let answers = scratch.lookup("-s -e lib.so", &scratch.addresses("lib.so")).stdout;
    assert_has(&answers, "local_helper(shapes::Box const&, long) at shapes.cpp:15");
    assert!(!answers.contains("unused") && !answers.contains("shapes.cpp:9"), "{answers}");
    let answer = scratch.run("symbolize -fp -e lib.so frame_dummy+1");
    assert_eq!(answer.stdout, "frame_dummy at ??:?\n");
    assert_has(&answer.stderr, "has no line there");
}

#[test]
fn rust_is_demangled() {
    let scratch = Scratch::new();
    scratch.write(
        "lib.rs",
        "#![no_std]\n#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }\n\
         #[inline(always)] fn triple(x: u32) -> u32 { x ^ 3 }\n\
         #[no_mangle] pub extern \"C\" fn entry(x: u32) -> u32 { triple(x) }\n",
    );
    let Some(rustc) = program("rustc") else { return };
    stdout_of(&mut scratch.command(rustc, "-g -O -Cpanic=abort --crate-type=cdylib lib.rs"));
    let answer = scratch.run("symbolize -fiCps -e liblib.so entry+2");
    assert_eq!(answer.stdout, "lib::triple at lib.rs:3\n (inlined by) entry at lib.rs:4\n");
}

#[test]
fn each_line_is_answered_before_the_next_is_read() {
    let Some(scratch) = Scratch::with_library("") else { return };
    let mut command = scratch.tenure("symbolize -fps -e lib.so");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    let known = "measure at shapes.cpp:18";
    for (question, answer) in [("0\n", "?? ??:0"), ("measure\r\n", known), (",\n", "?? ??:0")] {
        child.stdin.as_ref().unwrap().write_all(question.as_bytes()).unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), answer);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_index_stands_in_for_the_debug_file_and_is_rebuilt_when_damaged() {
    let Some(scratch) = Scratch::with_library("") else { return };
    let addresses = scratch.addresses("lib.so");
    let expected = scratch.lookup("-e lib.so", &addresses).stdout;
    assert!(!scratch.path("cache").exists());
    scratch.shell("strip lib.so -o bare.so");
    let through_cache =
        |file| scratch.run(&format!("symbolize -fiCap -e {file} {addresses}")).stdout;
    assert_ne!(through_cache("bare.so"), expected);
    scratch.run("symbolize -e lib.so measure");
    assert_eq!(through_cache("bare.so"), expected);

    let index = scratch.shell("ls cache/tenure-symbols/*.index");
    let whole = std::fs::read(scratch.path(index.trim())).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() - 1], &[]] {
        scratch.write(index.trim(), damaged);
        assert_eq!(through_cache("lib.so"), expected);
        assert_eq!(std::fs::read(scratch.path(index.trim())).unwrap(), whole);
    }
}

fn damage(rounds: u64) {
    let Some(scratch) = Scratch::with_library("") else { return };
    scratch.shell("objcopy --only-keep-debug lib.so a; objcopy --compress-debug-sections a b");
    let files = ["a", "b"].map(|name| std::fs::read(scratch.path(name)).unwrap());
    let addresses = scratch.addresses("lib.so");
    let mut noticed = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = files[usize::from(seed % 4 == 0)].clone();
        for _ in 0..random.usize(1..12) {
            let at = random.usize(..bytes.len() - 8);
            let value = [0, 0xff, random.u8(..)][random.usize(..3)];
            bytes[at..at + random.usize(1..=8)].fill(value);
        }
        bytes.truncate(if seed % 16 == 1 { random.usize(..bytes.len()) } else { bytes.len() });
        scratch.write("damaged", bytes);
        let _ = std::fs::remove_dir_all(scratch.path("cache"));
        let outcome = scratch.run(&format!("symbolize -fiC -e damaged {addresses}"));
        assert!(matches!(outcome.code, Some(0 | 1)), "seed {seed}: {}", outcome.stderr);
        noticed += u64::from(outcome.stderr.contains("is damaged"));
    }
    assert!(noticed > rounds / 10);
}

#[test]
fn damage_never_causes_a_panic() {
    damage(200);
}

#[test]
#[ignore = "soak"]
fn symbols_survive_much_damage() {
    damage(5000);
}
