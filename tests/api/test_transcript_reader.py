from remit.runfiles.transcript import TranscriptReader, TranscriptWriter


def written(path, *texts):
    writer = TranscriptWriter(str(path))
    for text in texts:
        writer.add("note", text)
    writer.close()
    return str(path)


def test_reading_from_any_byte_gives_the_whole_entries_after_it(tmp_path):
    path = written(tmp_path / "transcript", "één", "two", "three")
    content = (tmp_path / "transcript").read_bytes()
    starts = [0, *(at + 1 for at, byte in enumerate(content[:-1]) if byte == ord("\n"))]
    for position in (*range(len(content) + 2), 10**18):
        expected = [text for text, start in zip(("één", "two", "three"), starts, strict=True) if start >= position]
        assert [entry.text for entry in TranscriptReader(path, position).read()] == expected


def test_a_bounded_read_goes_on_where_it_stopped_and_waits_for_half_a_line(tmp_path):
    reader = TranscriptReader(path := written(tmp_path / "transcript", "one", "two"))
    with open(path, "a") as file:
        file.write('{"at": 1')
    assert [entry.text for entry in reader.read(1)] == ["one"]
    assert [entry.text for entry in TranscriptReader(path, reader.position).read()] == ["two"]
