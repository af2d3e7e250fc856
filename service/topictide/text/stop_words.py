"""Stop words by language."""

import stopwordsiso

NO_LANGUAGE = "none"
LANGUAGES = (*sorted(stopwordsiso.langs()), NO_LANGUAGE)

# stopwordsiso's English list holds "world", "computer" and "fire", which topics are made of.
_ENGLISH = """
a an the this that these those each every either neither some any no none all both few fewer many
much more most less least several such other others another own same enough
i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves oneself
who whom whose which what whoever whichever whatever when whenever where wherever why how whether
anybody anyone anything anywhere everybody everyone everything everywhere nobody nothing nowhere
somebody someone something somewhere somehow sometimes somewhat
about above according across after against along alongside amid amidst among amongst around as at
before behind below beneath beside besides between beyond by despite down due during except for
from in including inside into near of off on onto out outside over per regarding since than through
throughout till to toward towards under underneath unlike until unto up upon versus via vs with
within without
and or nor but yet so if unless because although though while whilst whereas once
am is are was were be been being have has had having do does did doing done
can cannot could may might must ought shall should will would ll re ve
dont doesnt didnt isnt arent wasnt werent hasnt havent hadnt cant couldnt wont wouldnt shouldnt im
ive get gets got getting become becomes became seem seems seemed let
not only just also too very quite rather almost even still already again ever never always often
here there then now ago else instead indeed perhaps maybe really however therefore thus hence
moreover furthermore further nevertheless nonetheless meanwhile otherwise namely respectively
hereby herein thereby therein thereof thereafter whereby wherein
one ones two three four five six seven eight nine ten
say says said saying tell tells told
etc eg ie et al mr mrs ms yes please thanks thank hi hello dear
"""

# The scan drops "19th" and "10am" but keeps one leading digit, for the sake of "5g" and "2fa".
NUMERALS = frozenset(
    f"{digit}{ending}"
    for digit in range(10)
    for ending in ("st", "nd", "rd", "th", "am", "pm", "bn", "er", "ère", "ème")
)


def language_code(tag: str) -> str:
    """The language of a tag such as "en-US", "pt_BR" or "EN"."""
    code = tag.strip().lower().replace("_", "-").partition("-")[0]
    return "no" if code in ("nb", "nn") else code


def stop_list(code: str) -> set[str]:
    """One of the LANGUAGES' stop words, as they are written."""
    return set(_ENGLISH.split()) if code == "en" else stopwordsiso.stopwords(code)


def stop_lists() -> dict[str, set[str]]:
    return {code: stop_list(code) for code in LANGUAGES}
