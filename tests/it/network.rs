//! Proxies, private CAs and plain HTTP.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::thread;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::{KEY, Ran, Received, Response, Sandbox, Server};

const DECIDE: [&str; 3] = [".", "Fix add", "--no-trace"];

#[test]
fn loopback_is_never_proxied() {
    let server = Server::choosing(&["READ_FILE"]);
    let proxy = Server::choosing(&["FINISH"]);
    let mut sandbox = Sandbox::with_bug();
    sandbox.route_to(&server);
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        sandbox.set(name, proxy.url());
    }
    sandbox.run(&DECIDE, "").exits(0);
    assert_eq!((server.requests().len(), proxy.requests().len()), (1, 0));
}

#[test]
fn a_key_is_not_sent_in_the_clear_beyond_loopback() {
    let server = Server::choosing(&["READ_FILE"]);
    let mut sandbox = Sandbox::with_bug();
    sandbox.route_to(&server);
    sandbox.set("ROUTER_BASE_URL", server.remote_url("http"));
    sandbox.run(&DECIDE, "").exits(1).says("ROUTER_BASE_URL must start with https://");
    assert!(server.requests().is_empty());
}

/// Makes `ca.pem`, and a server's certificate that it signed.
fn private_ca(sandbox: &Sandbox) -> Arc<ServerConfig> {
    let openssl = |arguments: &str| {
        let mut command = sandbox.command(which::which("openssl").unwrap().to_str().unwrap());
        command.current_dir(&sandbox.root).args("req -x509 -newkey rsa:2048 -nodes".split(' '));
        Ran::from(command.args(arguments.split(' ')).output().unwrap()).exits(0);
    };
    openssl("-subj /CN=ca -keyout ca.key -out ca.pem");
    openssl("-subj /CN=other -keyout other.key -out other.pem");
    openssl(
        "-subj /CN=router -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:0.0.0.0",
    );
    let certificate = CertificateDer::from_pem_file(sandbox.root.join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(sandbox.root.join("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_single_cert(vec![certificate], key).unwrap())
}

#[test]
#[ignore = "needs OpenSSL 3"]
fn a_private_ca_and_a_proxy_work_for_us_and_reach_the_children() {
    let mut sandbox = Sandbox::with_bug();
    let tls = private_ca(&sandbox);
    // An inspecting proxy: it takes the tunnel, and then answers as the provider itself.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (report, tunnels) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok).take(3) {
            let connect = Received::read(&stream).unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let mut inner = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream);
            let request = Received::read(&mut inner).ok();
            report.send((connect, request)).unwrap();
            let _ = Response::choosing("CALL_CODEX").send(&mut inner);
        }
    });
    let proxy = format!("http://127.0.0.1:{port}");
    sandbox.set("HTTPS_PROXY", &proxy);
    sandbox.set("ROUTER_BASE_URL", format!("https://0.0.0.0:{port}"));
    sandbox.set("TYPESAFE_API_KEY", KEY);
    let root = sandbox.root.display().to_string();

    sandbox.set("SSL_CERT_FILE", format!("{root}/absent.pem"));
    sandbox.run(&DECIDE, "").exits(1).says("check SSL_CERT_FILE");

    sandbox.set("SSL_CERT_FILE", format!("{root}/other.pem"));
    sandbox.run(&DECIDE, "").exits(1).says("not trusted; for a private CA, set SSL_CERT_FILE");
    assert!(tunnels.recv().unwrap().1.is_none());

    sandbox.set("SSL_CERT_FILE", format!("{root}/ca.pem"));
    sandbox.codex(&["echo \"$HTTPS_PROXY $SSL_CERT_FILE\" >seen"]);
    sandbox.run(&[".", "Fix add", "--orchestrate"], "approve\nstop\n").exits(0);
    assert_eq!(sandbox.read("seen"), format!("{proxy} {root}/ca.pem\n"));
    let (connect, request) = tunnels.recv().unwrap();
    assert_eq!((connect.method.as_str(), connect.header("authorization")), ("CONNECT", None));
    assert_eq!(request.unwrap().header("authorization").unwrap(), format!("Bearer {KEY}"));
}
