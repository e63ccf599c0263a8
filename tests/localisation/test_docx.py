import io
import shutil
import subprocess
import zipfile

import pytest
from lxml import etree

from tests.localisation.test_writing import shout, translated
from transformer import InputError
from transformer.text.segments import MARK

W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
MAIN = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result):
    step = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    code = f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
    return step("begin") + code + step("separate") + run(result) + step("end")


BOX = f"<w:r><w:pict><w:txbxContent><w:p>{run('a box')}</w:p></w:txbxContent></w:pict></w:r>"
BODY = (
    f'<w:p><w:pPr><w:jc w:val="center"/></w:pPr>{run("a r")}<w:proofErr w:type="spellStart"/>'
    + run("ed ", '<w:lang w:val="en-GB"/>')
    + f"{run('dog', '<w:b/>')}{run(' and ')}"
    + f'<w:hyperlink w:anchor="x">{run("a link")}</w:hyperlink></w:p>'
    + f"<w:p>{run('page ')}{field('PAGE', 'iv')}{run(' or ')}{field('HYPERLINK x', 'here')}{BOX}</w:p>"
    + f"<w:tbl><w:tr><w:tc><w:p>{run('a cell')}</w:p></w:tc></w:tr></w:tbl><w:p/>"
)


def document(body=BODY):
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Override PartName="/word/document.xml" ContentType="{MAIN}"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{PACKAGE}/relationships"><Relationship Id="r" Type="{RELATION}" Target="word/document.xml"/></Relationships>',
        "word/document.xml": f'<w:document xmlns:w="{W}"><w:body>{body}</w:body></w:document>',
        "word/footer1.xml": f'<w:ftr xmlns:w="{W}"><w:p>{run("a footer")}</w:p></w:ftr>',
        "word/media/a.png": "a picture",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return packed.getvalue()


def texts(content, part, path="//w:t"):
    root = etree.fromstring(zipfile.ZipFile(io.BytesIO(content)).read(f"word/{part}.xml"))
    return [element.text for element in root.xpath(path, namespaces={"w": W})]


def test_each_paragraph_goes_whole_and_comes_back_with_its_formatting():
    seen = []
    content = translated("a.docx", document(), lambda t: seen.append(MARK.sub("|", t)) or shout(t))
    assert seen == ["a red |dog| and |a link|", "page | or |here||", "a box", "a cell", "a footer"]
    assert "".join(texts(content, "document")) == "A RED DOG AND A LINKPAGE iv OR HEREA BOXA CELL"
    assert texts(content, "document", "//w:r[w:rPr/w:b]/w:t | //w:hyperlink//w:t") == [
        "DOG",
        "A LINK",
    ]
    assert texts(content, "document", "//w:instrText") == ["PAGE", "HYPERLINK x"]
    assert texts(content, "footer1") == ["A FOOTER"]
    assert zipfile.ZipFile(io.BytesIO(content)).read("word/media/a.png") == b"a picture"
    assert translated("a.docx", original := document(), str) == original


def test_tracked_changes_are_refused():
    with pytest.raises(InputError, match="tracked changes"):
        translated("a.docx", document(f"<w:p><w:ins>{run('new')}</w:ins></w:p>"), shout)


@pytest.mark.slow
def test_libreoffice_opens_the_result(tmp_path):
    assert shutil.which("soffice"), "install LibreOffice Writer"
    (tmp_path / "a.docx").write_bytes(translated("a.docx", document(), lambda t: f"{shout(t)} <&>"))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "txt", "a.docx"],
        cwd=tmp_path,
        check=True,
    )
    assert "A RED DOG AND A LINK <&>" in (tmp_path / "a.txt").read_text()


def in_arabic(body):
    content = translated("a.docx", document(body), lambda t: t.replace("dog", "كلب"), into="ar")
    return zipfile.ZipFile(io.BytesIO(content)).read("word/document.xml")


def test_latin_words_stay_out_of_runs_from_right_to_left():
    root = etree.fromstring(in_arabic(f"<w:p>{run('dog (Acme Drive 2 Pro), dog a.org/b/.')}</w:p>"))
    runs = [("".join(r.itertext()), r.find(".//{*}rtl") is not None) for r in root.iter("{*}r")]
    assert runs == [
        ("كلب (", True),
        ("Acme Drive 2 Pro", False),
        ("), كلب ", True),
        ("a.org/b/", False),
        (".", True),
    ]


def test_a_table_and_its_numbers_turn_round_with_the_text():
    cells = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("dog", "12.50", "x_y"))
    settings = "<w:tblPr><w:tblStyle/><w:tblW/></w:tblPr>"
    root = etree.fromstring(in_arabic(f"<w:tbl>{settings}<w:tr>{cells}</w:tr></w:tbl>"))
    names = [etree.QName(one).localname for one in root.find(".//{*}tblPr")]
    assert names == ["tblStyle", "bidiVisual", "tblW"]
    assert [p.find(".//{*}bidi") is not None for p in root.iter("{*}p")] == [True, True, False]


def test_a_translation_has_its_own_language_and_direction_in_words_order():
    text = in_arabic(BODY).decode()
    assert '<w:pPr><w:bidi/><w:jc w:val="center"/></w:pPr>' in text
    assert '<w:rPr><w:b/><w:bCs/><w:rtl/><w:lang w:bidi="ar-EG"/></w:rPr>' in text
    german = zipfile.ZipFile(io.BytesIO(translated("a.docx", document(), shout, into="de")))
    text = german.read("word/document.xml").decode()
    assert '<w:lang w:val="de-DE"/>' in text and "en-GB" not in text and "bidi" not in text


def test_a_translated_control_is_freed_from_its_data_and_a_chart_is_named(scripted, tmp_path):
    control = "<w:sdt><w:sdtPr><w:dataBinding/></w:sdtPr><w:sdtContent><w:p>{}</w:p></w:sdtContent></w:sdt>"
    (path := tmp_path / "a.docx").write_bytes(
        document(control.format(run("red")) + control.format(run("7")))
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("word/charts/chart1.xml", "<c:v>Sales</c:v>")
    with pytest.warns(UserWarning, match="has text in charts"):
        scripted(str.upper).translate_file(path, tmp_path / "b.docx")
    text = zipfile.ZipFile(tmp_path / "b.docx").read("word/document.xml").decode()
    assert text.count("dataBinding") == 1 and text.index("RED") < text.index("dataBinding")
