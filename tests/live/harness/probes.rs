//! What berth's daemons serve over plain HTTP.

use berth_sandbox::Port;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::mentions;

/// The body of a good answer.
pub(crate) async fn fetch(port: &Port, path: &str) -> Result<String, String> {
    let mut answer = String::new();
    let exchange = async {
        let mut stream = TcpStream::connect(port.address()).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        stream.read_to_string(&mut answer).await
    };
    exchange.await.map_err(|error| error.to_string())?;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    mentions(head, " 200 OK").map(|()| body.to_owned())
}

/// The sum of the samples whose lines have all these words.
pub(crate) async fn metric(port: &Port, words: &[&str]) -> f64 {
    let text = fetch(port, "/metrics").await.unwrap();
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.filter(|line| words.iter().all(|word| line.contains(word)));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
