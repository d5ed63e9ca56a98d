# Where your corpora are, for local/make_nist.py. Copy this file, and see docs/corpora.md.
# An entry is one path or a list of them, absolute or from this file. Tables and audio are found by name, at any depth.
# A training corpus that you do not have is reported and left out.

speaker_list: /corpora/openslr15/speaker_list   # the speakers of SRE'04 to '06

sre04: /corpora/LDC2006S44
sre05:
  - /corpora/LDC2011S01
  - /corpora/LDC2011S04
  - /corpora/openslr10/sre05-key-v7b.txt        # optional
sre06:                                          # sre06's evaluation, for which NIST's two keys must be among these
  - /corpora/LDC2011S09
  - /corpora/LDC2011S10
  - /corpora/LDC2012S01
sre10: /corpora/LDC2017S06                      # sre10's evaluation
auxmic: /corpora/sre06-microphone-development   # sre06 only; holds a stereo_pairs.txt that you write

swb2p1: /corpora/LDC98S75                       # sre06 only
swb2p2: /corpora/LDC99S79                       # sre06 only
swb2p3: /corpora/LDC2002S06
swbcell1: /corpora/LDC2001S13
swbcell2: /corpora/LDC2004S07
fisher:
  - /corpora/LDC2004S13                         # part 1: audio,
  - /corpora/LDC2004T19                         # and the call table
  - /corpora/LDC2005S13                         # part 2: optional, and for sre10 only
  - /corpora/LDC2005T19

skip: []                                        # recordings to go without, such as [sw_12345, jabc]
description:                                    # heads the results tables, in place of the evaluation's name
