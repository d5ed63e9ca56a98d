"""The suffixes by which audio is found in a folder. A file is decoded by its content."""

AUDIO_SUFFIXES = frozenset(
    (  # noqa: SIM905
        ".wav .wave .w64 .rf64 .flac .sph .nist .wv1 .wv2 .aif .aiff .aifc .au .ogg .oga .opus .spx .mp3 .mp2 .m4a "
        ".m4b .aac .caf .wma .wv .ape .ac3 .amr .amr-nb .amr-wb .awb .3gp .3ga .dss .tta .mka .weba .webm .mkv .mp4 "
        ".mov .avi .flv"
    ).split()
)


def without_audio_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in AUDIO_SUFFIXES else name
