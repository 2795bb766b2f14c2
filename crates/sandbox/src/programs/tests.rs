//! Each way of getting the programs, against folders and a web server made for the test.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::*;
use crate::credentials::hex;

type Site = BTreeMap<String, Vec<u8>>;

/// Releases in which each program holds its own name.
fn site() -> Site {
    let sum = |bytes: &[u8]| hex(&Sha256::digest(bytes));
    let mut site = Site::new();
    for name in &NAMES[1..] {
        site.insert(format!("/{name}"), name.as_bytes().to_vec());
        site.insert(format!("/{name}.sha256"), sum(name.as_bytes()).into_bytes());
    }
    let packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(packed);
    for name in ["etcdctl", "etcd"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive.append_data(&mut header, format!("etcd-v3/{name}"), name.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let sums = format!("{}  etcd.zip\n{}  etcd.tar.gz\n", sum(b"other"), sum(&archive));
    site.insert("/SHA256SUMS".to_owned(), sums.into_bytes());
    site.insert("/etcd.tar.gz".to_owned(), archive);
    site
}

/// A machine with an empty PATH and cache, and the count of the requests that `site` gets.
fn machine(site: Site) -> (TempDir, Sources, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            counter.fetch_add(1, Ordering::SeqCst);
            let body = site.get(head[0].split(' ').nth(1).unwrap());
            let (code, body) = body.map_or((404, &[][..]), |body| (200, body));
            let length = body.len();
            let head = format!("HTTP/1.1 {code} \r\nConnection: close\r\nContent-Length: {length}");
            stream.write_all(&[head.as_bytes(), b"\r\n\r\n", body].concat()).unwrap();
        }
    });
    let home = tempfile::tempdir().unwrap();
    let sources = Sources {
        folders: vec![home.path().join("assets"), home.path().join("path")],
        cache: Some(home.path().join("cache")),
        releases: Releases {
            os: "linux",
            kubernetes: url.clone(),
            etcd: url,
            etcd_archive: "etcd.tar.gz".to_owned(),
            proxy: None,
        },
    };
    (home, sources, requests)
}

/// Written by a shell: a file that this process had open could not be run while another thread forks.
fn install(folder: &Path, name: &str, script: &str) {
    let write = r#"mkdir -p "$1" && printf '#!/bin/sh\n%s\n' "$3" >"$1/$2" && chmod +x "$1/$2""#;
    let mut shell = std::process::Command::new("sh");
    assert!(
        shell
            .args(["-c", write, "sh"])
            .arg(folder)
            .args([name, script])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn installed_programs_are_used_and_the_assets_come_first() {
    let (_home, sources, requests) = machine(site());
    NAMES.iter().for_each(|name| install(&sources.folders[1], name, ""));
    install(&sources.folders[0], "etcd", "");
    fs::write(sources.folders[0].join("kubectl"), "not executable").unwrap();
    let programs = sources.find().unwrap();
    assert_eq!(programs.path("etcd"), sources.folders[0].join("etcd"));
    assert_eq!(programs.kubectl(), sources.folders[1].join("kubectl"));
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}

#[test]
fn an_installer_comes_before_a_download() {
    let (_home, sources, requests) = machine(site());
    let script = format!(
        r#"while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin"; cd "$2/bin"
        for name in {}; do echo "$@" >$name; chmod +x $name; done"#,
        NAMES.join(" ")
    );
    install(&sources.folders[1], "mamba", &script);
    let asked = fs::read_to_string(sources.find().unwrap().kubectl()).unwrap();
    assert!(asked.contains("etcd kubernetes-server=1.34.3 kubernetes-client=1.34.3"), "{asked}");
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}

#[test]
fn many_at_once_download_once_even_over_half_a_cache() {
    let (_home, sources, requests) = machine(site());
    NAMES
        .iter()
        .for_each(|name| install(&sources.prefix().unwrap().join("bin"), name, "cut short"));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let programs = sources.find().unwrap();
                for name in NAMES {
                    assert_eq!(fs::read_to_string(programs.path(name)).unwrap(), name);
                }
            });
        }
    });
    assert_eq!(requests.load(Ordering::SeqCst), site().len());
}

#[test]
fn a_bad_release_is_not_kept_and_the_error_names_every_attempt() {
    for (path, content, complaint) in [
        ("/kubectl", Some("changed"), "/kubectl does not match its published SHA-256"),
        ("/etcd.tar.gz", Some("changed"), "/etcd.tar.gz does not match its published SHA-256"),
        ("/SHA256SUMS", Some("<html>"), "has no checksum for etcd.tar.gz"),
        ("/kube-scheduler", None, "404"),
    ] {
        let mut site = site();
        site.remove(path);
        site.extend(content.map(|content| (path.to_owned(), content.into())));
        let (_home, sources, _) = machine(site);
        install(&sources.folders[1], "conda", "echo no such channel >&2; exit 1");
        let error = sources.find().unwrap_err().to_string();
        for words in [complaint, "no such channel", "KUBEBUILDER_ASSETS"] {
            assert!(error.contains(words), "{error}");
        }
        assert!(!sources.prefix().unwrap().exists());
    }
}
