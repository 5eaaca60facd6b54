//! Finding the debug file of a stripped library, and doing without one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use tenure_testkit::program;

use crate::{Scratch, assert_has};

struct Stripped {
    scratch: Scratch,
    addresses: String,
    expected: String,
    build_id: String,
}

/// Leaves `jdk/lib/libx.so`, its debug file `right`, and `wrong` from another build.
fn stripped(options: &str) -> Option<Stripped> {
    let scratch = Scratch::with_library(&format!("-gdwarf-4 {options}"))?;
    scratch.build("other.so", &format!("-O1 {options}"));
    scratch.shell(
        "mkdir -p jdk/lib; strip lib.so -o jdk/lib/libx.so
         objcopy --only-keep-debug lib.so right; objcopy --only-keep-debug other.so wrong",
    );
    let addresses = scratch.addresses("lib.so");
    Some(Stripped {
        expected: scratch.expected(&format!("-fiCap -e lib.so {addresses}")),
        build_id: scratch.shell("readelf -n lib.so | sed -n 's/.*Build ID: //p'").trim().into(),
        addresses,
        scratch,
    })
}

impl Stripped {
    fn finds_only_the_right_one_at(&self, place: &str, options: &str) {
        let with = |file: &str| {
            self.scratch.write(place, std::fs::read(self.scratch.path(file)).unwrap());
            self.scratch.lookup(&format!("-e jdk/lib/libx.so {options}"), &self.addresses)
        };
        assert_eq!(with("right").stdout, self.expected, "{place}");
        let refused = with("wrong");
        assert!(!refused.stdout.contains("shapes"), "{place}");
        assert_has(&refused.stderr, "of another build");
        std::fs::remove_file(self.scratch.path(place)).unwrap();
    }
}

#[test]
fn by_build_id_and_by_the_jdks_names() {
    let Some(library) = stripped("") else { return };
    let by_id = format!(".build-id/{}/{}.debug", &library.build_id[..2], &library.build_id[2..]);
    library.finds_only_the_right_one_at(&format!("d/{by_id}"), "--debug-dir d");
    library.finds_only_the_right_one_at(&format!("d/usr/lib/debug/{by_id}"), "--debug-dir d");
    library.finds_only_the_right_one_at("jdk/lib/libx.debuginfo", "");
    library.finds_only_the_right_one_at("d/lib/libx.debuginfo", "--debug-dir d");
    library.finds_only_the_right_one_at("d/libx.so.debug", "--debug-dir d");
}

#[test]
fn by_debuglink_and_its_checksum() {
    let Some(library) = stripped("-Wl,--build-id=none") else { return };
    library.scratch.shell("cp right x.dbg; objcopy --add-gnu-debuglink x.dbg jdk/lib/libx.so");
    library.finds_only_the_right_one_at("jdk/lib/x.dbg", "");
    library.finds_only_the_right_one_at("jdk/lib/.debug/x.dbg", "");
}

#[test]
fn symbol_tables_give_names_but_never_a_neighbours() {
    let Some(Stripped { scratch, build_id, .. }) = stripped("") else { return };
    let addresses = scratch.shell("nm lib.so | grep helper | cut -c1-16") + " measure";
    let names = |file: &str| scratch.run(&format!("symbolize -fCp -e {file} {addresses}"));
    let both = "local_helper(shapes::Box const&, long) at ??:?\nmeasure at ??:?\n";
    scratch.shell("strip --strip-debug lib.so -o symtab.so");
    assert_eq!(names("symtab.so").stdout, both);
    let exported = names("jdk/lib/libx.so");
    assert_eq!(exported.stdout, "?? ??:0\nmeasure at ??:?\n");
    assert_has(&exported.stderr, &format!("(build id {build_id})"));
    if program("xz").is_some() {
        scratch.shell(
            "objcopy --strip-debug --strip-symbol measure right mini; xz mini
             objcopy --add-section .gnu_debugdata=mini.xz jdk/lib/libx.so mini.so",
        );
        assert_eq!(names("mini.so").stdout, both);
    }
}

#[test]
fn from_a_debuginfod_server_only_when_named() {
    let Some(Stripped { scratch, addresses, expected, build_id }) = stripped("") else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let [right, wrong] = ["right", "wrong"].map(|name| std::fs::read(scratch.path(name)).unwrap());
    let server = std::thread::spawn(move || {
        let answers = [
            ("404 Not Found", 0, &[][..]),
            ("200 OK", wrong.len(), &wrong[..]),
            ("200 OK", right.len(), &right[..100]),
            ("200 OK", right.len(), &right[..]),
        ];
        answers.map(|(status, length, body)| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n").unwrap();
            stream.write_all(body).unwrap();
            request[0].clone()
        })
    });
    let ask = |option: &str| {
        let mut command =
            scratch.tenure(&format!("symbolize -fiCap -e jdk/lib/libx.so {option} {addresses}"));
        let output = command.env_clear().env("DEBUGINFOD_URLS", &url).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert!(!ask("")[1].contains(&url));
    let option = format!("--debuginfod ima:enforcing --debuginfod {url}");
    for failure in ["404", "of another build", "gave no debug file"] {
        assert_has(&ask(&option)[1], failure);
        assert_eq!(scratch.shell("ls -A cache/tenure-symbols"), "");
    }
    assert_eq!(ask(&option), [expected.clone(), String::new()]);
    let request = format!("GET /buildid/{build_id}/debuginfo HTTP/1.1");
    assert_eq!(server.join().unwrap(), [request.as_str(); 4]);
    scratch.shell("rm cache/tenure-symbols/*.index");
    assert_eq!(ask("")[0], expected, "the download is kept");
}

#[test]
fn a_server_is_trusted_if_the_system_has_its_certificate() {
    let Some(Stripped { scratch, addresses, expected, build_id }) = stripped("") else { return };
    let Some(openssl) = tenure_testkit::program("openssl") else { return };
    scratch.shell(&format!(
        "mkdir -p buildid/{build_id} && cp right buildid/{build_id}/debuginfo && \
         openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
         -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null"
    ));
    let mut server = std::process::Command::new(openssl);
    server.args(
        "s_server -accept 127.0.0.1:0 -cert cert.pem -key key.pem -WWW -naccept 2".split(' '),
    );
    let mut server =
        server.current_dir(scratch.path("")).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let ask = |certificates: &str| {
        let mut command = scratch.tenure(&format!(
            "symbolize -fiCap -e jdk/lib/libx.so --debuginfod https://{address} {addresses}"
        ));
        command.env_clear().env("SSL_CERT_FILE", certificates).output().unwrap()
    };
    let (unknown, trusted) = (ask("/dev/null"), ask("cert.pem"));
    let _ = (server.kill(), server.wait());
    assert_has(&String::from_utf8_lossy(&unknown.stderr), "certificate");
    assert_eq!(String::from_utf8_lossy(&trusted.stdout), expected, "{trusted:?}");
}
