"""SIMULATED sounds that are not speech, and ways to spoil speech with them. All samples are on the int16 scale.

    ring = make("ringback", seed=3, seconds=6)
    spoiled = before(speech, ring)  # or after, between, under, noisy, clipped

The seed draws the pitch, tempo, timbre and level. Nothing may be tuned on the kinds in HELD_OUT, or on seeds from
FIRST_HELD_OUT_SEED up.
"""

import zlib

import numpy as np

RATE = 8000
FIRST_HELD_OUT_SEED = 1000
LEVEL_DBFS = (-32, -16)
RAMP_SECONDS = 0.004

# Each country's frequencies in hertz, and its cadence: seconds on, off, on, off...
RINGBACKS = {
    "North America": ((440, 480), (2, 4)),
    "most of Europe": ((425,), (1, 4)),
    "Britain": ((400, 450), (0.4, 0.2, 0.4, 2)),
    "France": ((440,), (1.5, 3.5)),
}
MODULATED_RINGBACKS = {
    "Japan": ((384, 400, 416), (1, 2)),
    "India": ((375, 400, 425), (0.4, 0.2, 0.4, 2)),
    "Australia": ((400, 425, 450), (0.4, 0.2, 0.4, 2)),
}
BUSY_SIGNALS = {
    "North America": ((480, 620), (0.5, 0.5)),
    "North America, congestion": ((480, 620), (0.25, 0.25)),
    "Britain": ((400,), (0.375, 0.375)),
    "Germany": ((425,), (0.48, 0.48)),
    "Italy, congestion": ((425,), (0.2, 0.2)),
}
DTMF_ROWS, DTMF_COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477)
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9))  # major, minor, pentatonic


def _times(seconds, rate):
    return np.arange(max(1, round(seconds * rate))) / rate


def _ramped(samples, rate, seconds=RAMP_SECONDS):
    steps = np.arange(len(samples))
    return samples * np.minimum(1, np.minimum(steps, steps[::-1]) / (seconds * rate))


def _add(track, start, samples, rate):
    span = track[round(start * rate) :][: len(samples)]
    span += samples[: len(span)]


def _sines(frequencies, seconds, rate, rng):
    times = _times(seconds, rate)
    waves = [rng.uniform(0.8, 1) * np.sin(2 * np.pi * (hertz * times + rng.random())) for hertz in frequencies]
    return _ramped(np.sum(waves, axis=0), rate)


def _coloured_noise(count, slope, rng):
    """Power falls as frequency to the power of `slope`: 0 is white, 1 pink and 2 brown."""
    spectrum = np.fft.rfft(rng.standard_normal(count))
    return np.fft.irfft(spectrum * np.maximum(np.linspace(0, 1, len(spectrum)), 0.02) ** (-slope / 2), count)


def _cadence(plans, seconds, rate, rng):
    frequencies, cadence = list(plans.values())[rng.integers(len(plans))]
    frequencies = np.multiply(frequencies, rng.uniform(0.99, 1.01))
    track, start = np.zeros(round(seconds * rate)), rng.uniform(0, 0.3)
    while start < seconds:
        for on, off in zip(cadence[::2], cadence[1::2], strict=True):
            _add(track, start, _sines(frequencies, on, rate, rng), rate)
            start += on + off
    return track


def tone(seconds, rate, rng):
    """One steady tone or two, with a short silence on either side."""
    track = np.zeros(round(seconds * rate))
    _add(track, 0.1 * seconds, _sines(rng.uniform(300, 3000, rng.integers(1, 3)), 0.75 * seconds, rate, rng), rate)
    return track


def ringback(seconds, rate, rng):
    return _cadence(RINGBACKS, seconds, rate, rng)


def modulated_ringback(seconds, rate, rng):
    return _cadence(MODULATED_RINGBACKS, seconds, rate, rng)


def busy(seconds, rate, rng):
    return _cadence(BUSY_SIGNALS, seconds, rate, rng)


def dtmf(seconds, rate, rng):
    """Dialled by a machine, evenly, or by hand."""
    track, start = np.zeros(round(seconds * rate)), rng.uniform(0, 0.2)
    on, off, unevenness = rng.uniform(0.06, 0.25), rng.uniform(0.05, 0.25), rng.choice([0, 0.3])
    while start < seconds:
        held, pause = np.multiply((on, off), 1 + unevenness * rng.uniform(-1, 1, 2))
        _add(track, start, _sines((rng.choice(DTMF_ROWS), rng.choice(DTMF_COLUMNS)), held, rate, rng), rate)
        start += held + pause
    return track


def sweep(seconds, rate, rng):
    """A siren: one tone that glides up and down."""
    times = _times(seconds, rate)
    hertz = rng.uniform(600, 1200) * (1 + rng.uniform(0.2, 0.4) * np.sin(2 * np.pi * rng.uniform(0.2, 1) * times))
    return _ramped(np.sin(2 * np.pi * np.cumsum(hertz) / rate), rate)


def clicks(seconds, rate, rng):
    """From 2 to 20 a second, evenly or not, each ringing for a few milliseconds at most."""
    track, start = np.zeros(round(seconds * rate)), rng.uniform(0, 0.2)
    period, unevenness, times = 1 / rng.uniform(2, 20), rng.choice([0, 0.6]), _times(0.02, rate)
    click = np.cos(2 * np.pi * rng.uniform(500, 3000) * times) * np.exp(-times / rng.uniform(0.0001, 0.003))
    while start < seconds:
        _add(track, start, rng.choice([-1, 1]) * rng.uniform(0.5, 1) * click, rate)
        start += period * (1 + unevenness * rng.uniform(-1, 1))
    return track


def noise_bursts(seconds, rate, rng):
    track, start, slope = np.zeros(round(seconds * rate)), rng.uniform(0, 0.3), rng.uniform(0, 2)
    while start < seconds:
        length = rng.uniform(0.08, 0.6)
        burst = _ramped(_coloured_noise(round(length * rate), slope, rng), rate)
        _add(track, start, rng.uniform(0.5, 1) * burst, rate)
        start += length + rng.uniform(0.1, 0.6)
    return track


def _note(hertz, seconds, rate, rng, partials, decay=np.inf, vibrato=(0, 0)):
    """`partials` are (multiple, amplitude) pairs, higher ones dying sooner; `vibrato` is (hertz, semitones)."""
    times = _times(seconds, rate)
    bend = 2 ** (vibrato[1] / 12 * np.sin(2 * np.pi * (vibrato[0] * times + rng.random())))
    cycles, note = hertz * np.cumsum(bend) / rate, np.zeros(len(times))
    for multiple, amplitude in partials:
        if multiple * hertz < 0.47 * rate:
            envelope = amplitude * np.exp(-times * np.sqrt(multiple) / decay)
            note += envelope * np.sin(2 * np.pi * (multiple * cycles + rng.random()))
    return _ramped(note, rate, 0.01)


def _harmonics(count, rng):
    slope = rng.uniform(0.7, 1.8)
    return [(multiple, rng.uniform(0.5, 1) * multiple**-slope) for multiple in range(1, count + 1)]


def _play(seconds, rate, rng, beat, lowest_hz, chord=(0,), ring=0.95, **timbre):
    """A random walk on a scale, in notes of one beat or two. Each sounds for `ring` times its length."""
    scale, key = SCALES[rng.integers(len(SCALES))], lowest_hz * 2 ** rng.uniform(0, 1)
    track, start, degree = np.zeros(round(seconds * rate)), 0, rng.integers(8)
    while start < seconds:
        length, loudness = beat * rng.choice([1, 1, 2]), rng.uniform(0.6, 1)
        for interval in chord:
            octave, step = divmod(degree + interval, len(scale))
            note = _note(key * 2 ** (octave + scale[step] / 12), ring * length, rate, rng, **timbre)
            _add(track, start, loudness * note, rate)
        start, degree = start + length, np.clip(degree + rng.integers(-3, 4), 0, 9)
    return track


def _drums(seconds, rate, rng, beat):
    """A bass drum and a snare in turn, and a cymbal on each half beat."""
    track, times = np.zeros(round(seconds * rate)), _times(0.25, rate)
    bass = 2 * np.sin(2 * np.pi * (55 * times + 3 * (1 - np.exp(-times / 0.03)))) * np.exp(-times / 0.06)
    for count, start in enumerate(np.arange(0, seconds, beat / 2)):
        _add(track, start, 0.2 * np.diff(rng.standard_normal(len(times) + 1)) * np.exp(-times / 0.015), rate)
        if count % 2 == 0:
            _add(track, start, rng.standard_normal(len(times)) * np.exp(-times / 0.04) if count % 4 else bass, rate)
    return track


def tune(seconds, rate, rng):
    """One voice, of plain or buzzing notes."""
    return _play(seconds, rate, rng, rng.uniform(0.15, 0.45), 260, partials=_harmonics(rng.integers(1, 7), rng))


def chords(seconds, rate, rng):
    """Struck triads that die away, as on a piano."""
    timbre = {"partials": _harmonics(rng.integers(4, 11), rng), "decay": rng.uniform(0.3, 1.2)}
    return _play(seconds, rate, rng, rng.uniform(0.25, 0.6), 130, chord=(0, 2, 4), ring=1.2, **timbre)


def vibrato(seconds, rate, rng):
    """One voice, as on a violin or a flute."""
    timbre = {"partials": _harmonics(rng.integers(3, 9), rng), "vibrato": (rng.uniform(4.5, 7), rng.uniform(0.1, 0.4))}
    return _play(seconds, rate, rng, rng.uniform(0.25, 0.6), 220, ring=1, **timbre)


def band(seconds, rate, rng):
    """A tune over chords and percussion."""
    beat = rng.uniform(0.35, 0.65)
    melody = _play(seconds, rate, rng, beat / 2, 330, partials=_harmonics(5, rng), decay=1)
    backing = _play(seconds, rate, rng, beat, 110, chord=(0, 2, 4), partials=_harmonics(8, rng), decay=0.8)
    return melody + 0.5 * backing + rng.uniform(0.3, 1) * _drums(seconds, rate, rng, beat)


def bells(seconds, rate, rng):
    """Overlapping notes whose partials are not harmonics, as on a music box."""
    partials = [(1, 1), (2.76, rng.uniform(0.2, 0.6)), (5.4, rng.uniform(0.1, 0.3))]
    return _play(seconds, rate, rng, rng.uniform(0.15, 0.4), 350, ring=3, partials=partials, decay=rng.uniform(0.2, 1))


def ensemble(seconds, rate, rng):
    """A tune with vibrato over held chords, a bass line and percussion."""
    beat = rng.uniform(0.3, 0.6)
    melody = _play(seconds, rate, rng, beat, 290, partials=_harmonics(7, rng), vibrato=(rng.uniform(5, 6.5), 0.25))
    backing = _play(seconds, rate, rng, 2 * beat, 160, chord=(0, 2, 4, 6), ring=1, partials=_harmonics(6, rng))
    bass = _play(seconds, rate, rng, beat, 50, partials=_harmonics(10, rng), decay=0.5)
    return melody + 0.3 * backing + 0.7 * bass + rng.uniform(0.3, 0.8) * _drums(seconds, rate, rng, beat)


SIGNALS = (tone, ringback, modulated_ringback, busy, dtmf, sweep)
NOISES = (clicks, noise_bursts)
TUNES = (tune, chords, vibrato, band, bells, ensemble)
KINDS = {kind.__name__: kind for kind in SIGNALS + NOISES + TUNES}
MUSIC = tuple(kind.__name__ for kind in TUNES)
HELD_OUT = ("modulated_ringback", "sweep", "bells", "ensemble")
TUNING = tuple(kind for kind in KINDS if kind not in HELD_OUT)


def level(samples):
    """The RMS of the 20 ms (at 8 kHz) stretches within 20 dB of the loudest, so that pauses do not count."""
    power = np.mean(np.square(samples[: len(samples) // 160 * 160].reshape(-1, 160), dtype=float), axis=1)
    return np.sqrt(power[power >= power.max() / 100].mean())


def _as_recorded(samples):
    return np.rint(samples).clip(-32768, 32767).astype(np.float32)


def make(kind, seed, seconds=6, rate=RATE):
    """One of the KINDS, over a faint hiss."""
    rng = np.random.default_rng([zlib.crc32(kind.encode()), seed])
    sound = KINDS[kind](seconds, rate, rng)
    sound *= min(32768 * 10 ** (rng.uniform(*LEVEL_DBFS) / 20) / level(sound), 32000 / np.abs(sound).max())
    return _as_recorded(sound + rng.uniform(1, 10) * rng.standard_normal(len(sound)))


def _beside(speech, sound, db):
    return sound * (10 ** (db / 20) * level(speech) / level(sound))


def before(speech, sound, db=0):
    """The sound, `db` above the level of the speech, and then the speech."""
    return _as_recorded(np.concatenate([_beside(speech, sound, db), speech]))


def after(speech, sound, db=0):
    return _as_recorded(np.concatenate([speech, _beside(speech, sound, db)]))


def between(speech, sound, db=0):
    """The sound after the first len(speech) // 2 samples."""
    return _as_recorded(np.insert(speech.astype(float), len(speech) // 2, _beside(speech, sound, db)))


def under(speech, sound, db=-10):
    """The sound, repeated as needed, all through the speech."""
    return _as_recorded(speech + np.resize(_beside(speech, sound, db), len(speech)))


def noisy(speech, snr_db, seed, slope=0):
    """With steady noise: white at `slope` 0, pink at 1 and brown at 2. Brown is held out."""
    return under(speech, _coloured_noise(len(speech), slope, np.random.default_rng(seed)), -snr_db)


def clipped(speech, share=0.1):
    """Turned up until that share of the samples is at full scale."""
    return _as_recorded(speech * (32767 / max(1, np.quantile(np.abs(speech), 1 - share))))
