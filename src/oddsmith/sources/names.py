"""What a column's name says about it."""

import re
import unicodedata

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def _phrases(*alternatives: str) -> re.Pattern[str]:
    """Whole words only, so that Essex is not sex. A space in a phrase may be left out."""
    return re.compile(rf"\b(?:{'|'.join(alternatives).replace(' ', ' ?')})\b")


_PROTECTED = _phrases(
    r"sex[eo]?|(?:applicant|borrower|customer|client)sex|\w*gender\w*|genero|geschlecht|geslacht",
    r"sesso|cinsiyet|(?:is )?(?:fe)?male|sexual orientation|пол",
    r"race|racial|raza|raca|rasse|razza|ethni\w+|etnia|caste",
    r"religi\w+|konfession|религия",
    r"na[ctz]ionali(?:ty|te|tat|taet|teit|ta|dade?)|staatsangehorigkeit|cittadinanza",
    r"citizenship|^(?:is |us )?citizen$",
    r"national origin|country of (?:birth|origin)|(?:birth|native) country|foreign worker",
    r"foreigner|gastarbeiter|immigra\w+|гражданство|национальность",
    r"\w*marital\w*|marriage|(?:is )?married|(?:civil|family|personal) status|estado civil",
    r"etat civil|stato civile|familienstand|burgerlijke staat|stan cywilny",
    r"situation (?:familiale|matrimoniale)|семеиное положение",
)
_PROTECTED_UNSPACED = re.compile(
    "性别|性別|种族|種族|人種|民族|宗教|国籍|國籍|婚姻|婚否|성별|국적|종교"
)
_HOLDERS = (
    "(?:account|acct|acc|app|applicant|application|borrower|case|client|contract|cust|customer"
    "|loan|member|person|record|row|user)"
)
_IDENTIFIER = _phrases(
    rf"^(?:id|uuid|guid|ssn|iban|rowid|obs|编号|序号)$|{_HOLDERS} (?:id|key|ref|no|nr|nbr|number)$",
    rf"^id {_HOLDERS}$|^row num$|^sk id \w+",
)
_LABEL = _phrases(r"(?:id|uuid|guid|key|ref|reference|no|nr)$|^id|^index$")
_PERSONAL_TEXT = _phrases(
    r"(?:first|last|full|sur)?name|e mail|(?:tele)?phone|mobile|address|street|url|title",
    r"desc|description|comments?|notes?|remarks?|memo|text",
)
_CODE = _phrases(r"(?:zip|post|postal) code|zip|plz|naics|sic|nace|mcc|(?:code|id)$")
_DATE = _phrases(r"date|dt|datum|fecha|dob|yyyymm(?:dd)?|timestamp|vintage|cohort|period")
_WEIGHT = _phrases(r"^(?:(?:sample|sampling|case|row|obs|survey) )?(?:weights?|wgt|wt)$")
_AMOUNT = _phrases(
    r"amount|amt|amnt|income|salary|balance|price|value|limit|debt|savings|revenue|turnover",
    r"assets|age|score|^loan$",
)
_SIGNED = _phrases(
    r"\w*balance|bal|saldo|net|profit|equity|worth|change|growth|diff|delta|margin|return|trend",
    r"checking|cash|flow|surplus|disposable|bill|ebitda?|earnings",
)


def _words(name: str) -> str:
    """`EstadoCivil`, `estado_civil` and `Estado civil` all give `estado civil`."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(_WORD.findall(bare)).lower()


def is_protected(name: str) -> bool:
    return bool(_PROTECTED.search(_words(name)) or _PROTECTED_UNSPACED.search(name))


def is_identifier(name: str) -> bool:
    """Named for a loan's or a person's id, however often its values recur."""
    return bool(_IDENTIFIER.search(_words(name)))


def may_be_identifier(name: str) -> bool:
    """Named like an id, though `branch_id` is a category."""
    return bool(_LABEL.search(_words(name)))


def may_be_free_text(name: str) -> bool:
    return bool(_PERSONAL_TEXT.search(_words(name)))


def is_code(name: str) -> bool:
    """Its numbers are labels, with no order."""
    return bool(_CODE.search(_words(name)))


def may_be_date(name: str) -> bool:
    return bool(_DATE.search(_words(name)))


def is_weight(name: str) -> bool:
    return bool(_WEIGHT.search(_words(name)))


def is_amount(name: str) -> bool:
    return bool(_AMOUNT.search(_words(name)))


def may_be_negative(name: str) -> bool:
    return bool(_SIGNED.search(_words(name)))
