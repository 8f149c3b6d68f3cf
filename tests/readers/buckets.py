"""Buckets as pyarrow sees them. curl makes the requests that pyarrow has no call for."""

import hashlib
import html
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import quote

from protocol import serve
from pyarrow import fs

URL, ACCESS_KEY, SECRET_KEY = (os.environ[f"TEST_S3_{name}"] for name in ("URL", "ACCESS_KEY", "SECRET_KEY"))
REGION = "us-east-1"
STORE = fs.S3FileSystem(
    access_key=ACCESS_KEY, secret_key=SECRET_KEY, region=REGION, endpoint_override=URL, allow_bucket_creation=True
)


def request(*paths: str, options: tuple[str, ...] = ()) -> bytes:
    curl = ["curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*", "--config", "-"]
    command = [*curl, "--aws-sigv4", f"aws:amz:{REGION}:s3", *options, *(f"{URL}/{path}" for path in paths)]
    login = f'user = "{ACCESS_KEY}:{SECRET_KEY}"'.encode()
    return subprocess.run(command, input=login, stdout=subprocess.PIPE, check=True).stdout


def make_directory(path: str) -> None:
    """A bucket, or the empty object with which Hadoop too marks a directory."""
    STORE.create_dir(path)


def remove_bucket(bucket: str) -> None:
    request(bucket, options=("--request", "DELETE", "--header", "x-minio-force-delete: true"))


def upload(path: str, source: str) -> None:
    with STORE.open_output_stream(path, compression=None) as stream:
        stream.write(Path(source).read_bytes())


def download(bucket: str, destination: str) -> None:
    for entry in STORE.get_file_info(fs.FileSelector(bucket, recursive=True)):
        if entry.is_file:
            copy = Path(destination, entry.path.removeprefix(f"{bucket}/"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            with STORE.open_input_file(entry.path) as stream:
                copy.write_bytes(stream.read())


def directories(bucket: str) -> list[str]:
    entries = STORE.get_file_info(fs.FileSelector(bucket, recursive=True))
    return sorted({entry.path.removeprefix(f"{bucket}/") for entry in entries if not entry.is_file})


def uploads_at(*paths: str) -> list[str]:
    return [html.unescape(key) for key in re.findall("<Key>(.*?)</Key>", request(*paths).decode())]


def incomplete_uploads(bucket: str) -> list[str]:
    """With no prefix MinIO lists the uploads of every bucket, so each key is asked for again."""
    keys = set(uploads_at(f"{bucket}?uploads="))
    return uploads_at(*(f"{bucket}?prefix={quote(key, safe='')}&uploads=" for key in keys)) if keys else []


def begin_upload(path: str, part: str) -> str:
    """Leaves an upload of one part incomplete, and returns its id."""
    begun = request(f"{path}?uploads=", options=("--request", "POST")).decode()
    upload_id: str = re.findall("<UploadId>(.*?)</UploadId>", begun)[0]
    # curl signs the body's hash, and its older versions do not send it.
    checksum = f"x-amz-content-sha256: {hashlib.sha256(part.encode()).hexdigest()}"
    put = ("--request", "PUT", "--header", checksum, "--data-binary", part)
    request(f"{path}?partNumber=1&uploadId={upload_id}", options=put)
    return upload_id


if __name__ == "__main__":
    serve(make_directory, remove_bucket, upload, download, directories, incomplete_uploads, begin_upload)
