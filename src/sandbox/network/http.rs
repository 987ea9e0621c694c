//! As much of HTTP/1 as a proxy needs: heads, and where a request's body ends.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const MOST_HEAD_BYTES: u64 = 64 << 10;

pub struct Head {
    /// The request line or the status line.
    pub first_line: String,
    /// Whole lines, as they came, because a value need not be UTF-8.
    fields: Vec<Vec<u8>>,
}

fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

/// Without its ending.
async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MOST_HEAD_BYTES).read_until(b'\n', &mut line).await?;
    let line = line.strip_suffix(b"\n").ok_or_else(|| malformed("an HTTP head is cut short or too long"))?;
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.contains(&b'\r') {
        Err(malformed("a line of an HTTP head holds a carriage return"))
    } else {
        Ok(line.into())
    }
}

fn value_of<'a>(field: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let (own_name, value) = field.split_at(field.iter().position(|&byte| byte == b':')?);
    own_name.trim_ascii().eq_ignore_ascii_case(name.as_bytes()).then(|| value[1..].trim_ascii())
}

impl Head {
    pub fn new(first_line: String) -> Self {
        Self { first_line, fields: Vec::new() }
    }

    pub async fn read(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Self> {
        let mut reader = reader.take(MOST_HEAD_BYTES);
        let mut head = Self::new(String::from_utf8_lossy(&read_line(&mut reader).await?).into());
        loop {
            let field = read_line(&mut reader).await?;
            if field.is_empty() {
                return Ok(head);
            }
            head.fields.push(field);
        }
    }

    pub async fn write(&self, writer: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let mut bytes = format!("{}\r\n", self.first_line).into_bytes();
        for field in &self.fields {
            bytes.extend(field);
            bytes.extend(b"\r\n");
        }
        bytes.extend(b"\r\n");
        writer.write_all(&bytes).await
    }

    pub fn status(&self) -> Option<u16> {
        self.first_line.split(' ').nth(1)?.parse().ok()
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.fields.iter().find_map(|field| value_of(field, name)).map(|value| String::from_utf8_lossy(value).into())
    }

    pub fn remove(&mut self, name: &str) {
        self.fields.retain(|field| value_of(field, name).is_none());
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.fields.insert(0, format!("{name}: {value}").into());
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Bytes(u64),
    Chunks,
}

impl Body {
    /// Leaves the head with one way to read it, so that the next proxy cannot find a second request in the body.
    pub fn of_request(head: &mut Head) -> io::Result<Self> {
        if let Some(coding) = head.get("transfer-encoding") {
            if !coding.eq_ignore_ascii_case("chunked") {
                return Err(malformed("the only transfer encoding that the proxy knows is chunked"));
            }
            head.remove("content-length");
            head.set("Transfer-Encoding", "chunked");
            return Ok(Self::Chunks);
        }
        let Some(length) = head.get("content-length") else { return Ok(Self::Bytes(0)) };
        let length: u64 = length.parse().map_err(|_| malformed("Content-Length is no number"))?;
        head.set("Content-Length", &length.to_string());
        Ok(Self::Bytes(length))
    }

    pub async fn copy(
        self,
        from: &mut (impl AsyncBufRead + Unpin),
        to: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        if let Self::Bytes(length) = self {
            return copy_exactly(length, from, to).await;
        }
        loop {
            let line = String::from_utf8_lossy(&read_line(from).await?).into_owned();
            let digits = line.split(';').next().unwrap_or_default().trim();
            let length = u64::from_str_radix(digits, 16).map_err(|_| malformed("a chunk has no size"))?;
            to.write_all(format!("{length:x}\r\n").as_bytes()).await?;
            copy_exactly(length, from, to).await?;
            // The last chunk may have trailers before its empty line.
            while !read_line(from).await?.is_empty() {}
            to.write_all(b"\r\n").await?;
            if length == 0 {
                return Ok(());
            }
        }
    }
}

async fn copy_exactly(
    length: u64,
    from: &mut (impl AsyncBufRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let copied = tokio::io::copy_buf(&mut from.take(length), to).await?;
    if copied == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn passed_on(request: &str) -> io::Result<String> {
        let mut from = request.as_bytes();
        let mut to = Vec::new();
        let mut head = Head::read(&mut from).await?;
        let body = Body::of_request(&mut head)?;
        head.write(&mut to).await?;
        body.copy(&mut from, &mut to).await?;
        Ok(String::from_utf8(to).unwrap())
    }

    #[tokio::test]
    async fn nothing_after_the_first_request_is_passed_on() {
        for (sent, wanted) in [
            ("GET /\r\nA: b\r\n\r\nGET /next\r\n\r\n", "GET /\r\nA: b\r\n\r\n"),
            ("PUT /\ncontent-length: 2\nContent-Length : 0\n\nabGET", "PUT /\r\nContent-Length: 2\r\n\r\nab"),
            (
                "PUT /\r\nContent-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n2;x\r\nab\r\n0\r\nT: 1\r\n\r\nGET",
                "PUT /\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
            ),
        ] {
            assert_eq!(passed_on(sent).await.unwrap(), wanted);
        }
    }

    #[tokio::test]
    async fn a_malformed_request_is_an_error() {
        let endless = format!("GET /\r\n{}\r\n", "A: b\r\n".repeat(20_000));
        for sent in ["", "GET /\r\nA: b", "GET /\rX\r\n\r\n", "PUT /\r\nContent-Length: -1\r\n\r\n", &endless] {
            assert!(passed_on(sent).await.is_err(), "{:?}", sent.get(..30));
        }
    }
}
