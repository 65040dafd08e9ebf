"""Sound through the cochlea."""

import wave

import numpy as np
import pytest
import soundfile

import thrindex

LOUDNESS = "signal[64] { bin = 10 ms, audio = cochlea() }"
SPIKES = "spikes[64] { bin = 10 ms, audio = cochlea() }"


def word(rate):
    """Half a second of a gliding vowel, computed afresh at each rate."""
    t = np.arange(rate // 2) / rate
    tones = sum(np.sin(2 * np.pi * n * (120 * t + 60 * t * t)) / n for n in range(1, 20))
    return 0.3 * tones * np.sin(2 * np.pi * t) ** 2


def resampled(sound, ratio):
    length = round(len(sound) * ratio)
    return np.fft.irfft(np.fft.rfft(sound), length) * length / len(sound)


@pytest.fixture
def hear(listener, rasters, tmp_path):
    def heard(sound, rate, declared=LOUDNESS, name="s.wav", **encoding):
        soundfile.write(tmp_path / name, sound, rate, **encoding)
        return rasters(tmp_path / name, listener(declared))[0]

    return heard


@pytest.mark.parametrize("hertz", [200, 1000, 3000])
def test_a_tone_excites_its_place_on_the_erb_scale_while_it_lasts(hertz, hear):
    t = np.arange(16_000) / 16_000
    x = hear(0.5 * np.sin(2 * np.pi * hertz * t) * ((t >= 0.2) & (t < 0.6)), 16_000)
    low, place, high = 21.4 * np.log10(1 + 0.00437 * np.array([50, hertz, 4000]))
    assert abs(x[40].argmax() - 63 * (place - low) / (high - low)) < 1
    assert np.flatnonzero(x.max(axis=1) > 0.9)[[0, -1]].tolist() == [20, 59]


def test_loudness_is_in_decibels_and_sets_the_rate(hear):
    t = np.arange(8000) / 8000
    sound = np.sin(2 * np.pi * 1000 * t) * np.where(t < 0.5, 0.9, 0.09)
    loud = hear(sound, 8000).max(axis=1)
    assert loud[[25, 75]] == pytest.approx([1, 1 - 20 / 50], abs=0.01)
    assert hear(sound, 8000, SPIKES).sum(axis=0).max() == pytest.approx(50 + 50 * 0.6, abs=2)
    assert not hear(0 * t, 8000, SPIKES).any()


@pytest.mark.parametrize("rate", [11_025, 22_050, 44_100, 192_000])
def test_the_sample_rate_does_not_matter(rate, hear):
    assert abs(hear(word(rate), rate) - hear(word(8000), 8000)).mean() < 0.002


@pytest.mark.parametrize(
    "encoding",
    [{"subtype": each} for each in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")]
    + [{"format": "WAVEX"}, {"format": "RF64"}, {"name": "s.flac"}],
    ids=str,
)
def test_nor_do_the_encoding_the_channels_and_the_gain(encoding, hear, rasters, listener, tmp_path):
    with wave.open(str(tmp_path / "plain.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((word(16_000) * 20_000).astype("<i2").tobytes())
    stereo = np.stack([1.5 * word(16_000), word(16_000)], axis=1)
    difference = hear(stereo, 16_000, **encoding) - rasters(tmp_path / "plain.wav", listener(LOUDNESS))[0]
    assert abs(difference).mean() < 0.005


def test_the_settings_travel_in_the_artifact(listener, rasters, tmp_path):
    soundfile.write(tmp_path / "s.wav", word(8000), 8000)
    model = listener("spikes[20] { audio = cochlea(high = 6 kHz, window = 16 ms, max_rate = 2 kHz) }")
    model.save(tmp_path / "m.thx")
    data = thrindex.read(tmp_path / "s.wav", thrindex.load(tmp_path / "m.thx"))
    x = next(data.batches()).x
    assert np.array_equal(x, rasters(tmp_path / "s.wav", model))
    assert x.max() == 2
    assert "went on beyond the window of 100 ms" in data.notes[0]
    assert "highest channels silent" in data.notes[1]


@pytest.mark.parametrize(
    ("setting", "code", "words"),
    [
        ("cochlea(low = 50)", "E0307", "frequency"),
        ("cochlea(low = 5 kHz)", "E0121", "above `low`"),
        ("cochlea(window = 1 s)", "E0121", "from 1 ms to 100 ms"),
        ("cochlea(hihg = 5 kHz)", "E0301", "did you mean `high`"),
        ("mel()", "E0301", "use `cochlea`"),
    ],
)
def test_bad_settings(setting, code, words, listener):
    with pytest.raises(thrindex.Error, match=words) as caught:
        listener(f"spikes[8] {{ audio = {setting} }}")
    assert caught.value.code == code


def test_bad_sound(complaint, listener, file, tmp_path):
    path, model = tmp_path / "s.wav", listener(SPIKES)
    soundfile.write(path, word(8000), 8000)
    assert "input ear: spikes[3] { audio = cochlea(" in complaint(path, listener())
    assert "of 8,000 bytes" in complaint(file("cut.wav", path.read_bytes()[:999]), model)
    assert "another format" in complaint(file("words.wav", "no sound here"), model)
    soundfile.write(path, [0, np.nan], 8000, "FLOAT")
    assert "not finite" in complaint(path, model)
    cochlea = model.network.input.audio._replace(window=0)
    model.network = model.network._replace(input=model.network.input._replace(audio=cochlea))
    model.save(tmp_path / "deaf.thx")
    with pytest.raises(thrindex.Error, match="cochlea's `window`"):
        thrindex.load(tmp_path / "deaf.thx")


def test_resampled_speech_encodes_alike(cases, hear):
    for path in sorted((cases.parent / "data" / "fsdd" / "recordings").iterdir())[::300]:
        sound, rate = soundfile.read(path)
        copy = hear(resampled(sound, 44_100 / rate), 44_100, subtype="FLOAT")
        assert abs(copy - hear(sound, rate)).mean() < 0.002


@pytest.mark.slow
def test_a_linear_classifier_learns_digits_from_it(cases, listener):
    data = thrindex.read(cases.parent / "data" / "fsdd" / "recordings", listener(SPIKES)).hold()
    digit, take = np.array(
        [origin.file[:-4].rsplit("/")[-1].split("_")[::2] for origin in data.origins], int
    ).T
    x = data[:].reshape(-1, 20, 5, 32, 2).sum(axis=(2, 4), dtype=float).reshape(len(data), -1)
    train, x = take >= 5, x - x[take >= 5].mean(axis=0)
    ridge = x[train].T @ x[train] + 300 * x.var() * np.eye(x.shape[1])
    weights = np.linalg.solve(ridge, x[train].T @ np.eye(10)[digit[train]])
    assert ((x @ weights).argmax(axis=1) == digit)[~train].mean() > 0.92
