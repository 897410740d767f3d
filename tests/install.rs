//! The release archive, and what helps to set a machine up.

use std::process::Command;

use crate::support::*;

#[test]
fn the_doctor_names_what_is_wrong() {
    let (desk, broker) = (Desk::new(), Broker::start());
    desk.pipe(CRAWL, &format!("mine - {LANGS}"));
    let report = desk.ok(&format!("doctor kafka://{}/crawl", broker.address())).stdout;
    for part in ["libonnxruntime", "format 2", "768 dimensions", "has no topic crawl"] {
        assert_has(&report, part);
    }
    let broken = desk.env("ORT_DYLIB_PATH", "missing.so").command("doctor").output().unwrap();
    assert!(!broken.status.success());
    for part in ["runtime  FAULT", "missing.so", "store    ok"] {
        assert_has(str::from_utf8(&broken.stdout).unwrap(), part);
    }
}

#[test]
fn the_archive_mines_anywhere_and_offline() {
    let desk = Desk::new();
    let shell = |script: &str| {
        let mut bash = Command::new("bash");
        let output = bash
            .args(["-ec", script])
            .env("ROOT", ROOT)
            .current_dir(desk.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(!EXAMPLE_PAIRS.is_empty(), "this fills the hub's cache");
    let said = shell(
        r#"mkdir 'any where' && tar -xf "$("$ROOT"/scripts/package "$PWD")" --strip-components 1 -C 'any where'
        hub=${HF_HUB_CACHE:-${HF_HOME:-${XDG_CACHE_HOME:-~/.cache}/huggingface}/hub}
        ln -s "$hub"/models--sentence-transformers--LaBSE/snapshots/* labse
        ln -s 'any where/bin/sangam' .
        alone() { env -i HOME="$PWD" HF_HUB_OFFLINE=1 ./sangam "$@"; }
        alone mine 'any where/examples/mine/crawl.jsonl' --langs en,hi,ta,sw --model labse
        alone doctor
        source 'any where/share/bash-completion/completions/sangam'
        COMP_WORDS=(sangam doc) COMP_CWORD=1 && _sangam sangam doc sangam && echo "offered ${COMPREPLY[*]}""#,
    );
    assert_has(&said, "any where/lib/sangam/libonnxruntime");
    assert_has(&said, "offered doctor");
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
}
