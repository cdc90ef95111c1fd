"""What a column's name says about it."""

import re

from oddsmith.common.names import is_code as is_code
from oddsmith.common.names import name_words, phrases

_PROTECTED = phrases(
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
    r"(?:city|town|place|state|region|province|county|nation) of (?:birth|origin)|national of",
    r"birth (?:place|city|town|state|region|province|county)|born (?:in|abroad)|foreign born",
    r"origin country|(?:lugar|pais|ciudad) (?:de )?(?:nacimiento|origen)|naturalidade",
    r"(?:lieu|pays) (?:de )?naissance|geburts(?:ort|land)|herkunftsland|luogo (?:di )?nascita",
    r"geboorte(?:plaats|land)|место рождения|citizen of|(?:non|dual) citizen|foreign national",
    r"^(?:is )?national$|(?:visa|residency|refugee|asylum) (?:status|type)|refugee|naturali[sz]ed",
    r"mother tongue|(?:native|first|home|primary|preferred|spoken) language|^language$",
    r"ancestry|hispanic|latin[oax]|indigenous|aboriginal|tribe|tribal|minority|skin colou?r",
    r"faith|creed|church|muslim|christian|jewish|hindu|catholic",
    r"(?:public|social|government|state) (?:assistance|aid|benefits?)|welfare|food stamps?",
    r"snap (?:benefits?|recipient)|tanf|medicaid|(?:housing|unemployment|child) benefits?",
    r"universal credit|sozialhilfe|burgergeld|bolsa familia",
    r"disabilit\w+|^(?:is )?disabled$|handicap\w*|discapacidad|\w*behinder\w+|pregnan\w+",
    r"maternity|divorced|widow(?:ed|er)?|familial status|salutation|honorific|maiden name",
)
_PROTECTED_UNSPACED = re.compile(
    "性别|性別|种族|種族|人種|民族|宗教|国籍|國籍|婚姻|婚否|籍贯|籍貫|出生地|残疾|低保|성별|국적|종교"
)
_HOLDERS = (
    "(?:account|acct|acc|app|applicant|application|borrower|case|client|contract|cust|customer"
    "|loan|member|person|record|row|user)"
)
_IDENTIFIER = phrases(
    rf"^(?:id|uuid|guid|ssn|iban|rowid|obs|编号|序号)$|{_HOLDERS} (?:id|key|ref|no|nr|nbr|number)$",
    rf"^id {_HOLDERS}$|^row num$|^sk id \w+",
)
_LABEL = phrases(r"(?:id|uuid|guid|key|ref|reference|no|nr|nbr|num|number)$|^id|^index$")
_PERSONAL_TEXT = phrases(
    r"(?:first|last|full|sur)?name|e mail|(?:tele)?phone|mobile|address|street|url|title",
    r"desc|description|comments?|notes?|remarks?|memo|text",
)
_DATE = phrases(r"date|dt|datum|fecha|dob|yyyymm(?:dd)?|timestamp|vintage|cohort|period")
_NOT_A_DATE = phrases(r"to date|since|until|days|months|^period (?!start|end)\w+")
_BIRTH = phrases(r"dob|birth\w*|born|nacimiento|naissance|nascita|geburts\w+")
_WEIGHT = phrases(r"^(?:(?:sample|sampling|case|row|obs|survey) )?(?:weights?|wgt|wt)$")
_AMOUNT = phrases(
    r"amount|amt|amnt|income|salary|balance|price|value|limit|debt|savings|revenue|turnover",
    r"assets|age|score|^loan$",
)
_SIGNED = phrases(
    r"\w*balance|bal|saldo|net|profit|equity|worth|change|growth|diff|delta|margin|return|trend",
    r"checking|cash|flow|surplus|disposable|bill|ebitda?|earnings",
)


def is_protected(name: str) -> bool:
    return bool(_PROTECTED.search(name_words(name)) or _PROTECTED_UNSPACED.search(name))


def is_identifier(name: str) -> bool:
    """Named for a loan's or a person's id, however often its values recur."""
    return bool(_IDENTIFIER.search(name_words(name)))


def may_be_identifier(name: str) -> bool:
    """Named like an id, though `branch_id` is a category."""
    return bool(_LABEL.search(name_words(name)))


def may_be_free_text(name: str) -> bool:
    return bool(_PERSONAL_TEXT.search(name_words(name)))


def may_be_date(name: str) -> bool:
    return bool(_DATE.search(name_words(name))) and not _NOT_A_DATE.search(name_words(name))


def is_birth_date(name: str) -> bool:
    return bool(_BIRTH.search(name_words(name)))


def is_weight(name: str) -> bool:
    return bool(_WEIGHT.search(name_words(name)))


def is_amount(name: str) -> bool:
    return bool(_AMOUNT.search(name_words(name)))


def may_be_negative(name: str) -> bool:
    return bool(_SIGNED.search(name_words(name)))
