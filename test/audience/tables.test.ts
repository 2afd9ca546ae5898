import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { A, B, C, fid, read, sheetXml, targets, token, workbook } from './support.js';

const apns = '0123456789abcdef'.repeat(4);

describe('finding the targets', () => {
  test.each([
    ['a list', `${A}\n${B}`],
    ['a list with a label, blanks and comments', `my_list\n\n# staff\n ${A} \n${B}\n\n`],
    ['a pasted list', `\`\`\`\n'${A}',\n'${B}',\n\`\`\`\n`],
    ['old Mac line ends', `token,name\r${A},a\r${B},b\r`],
    [
      'a title, semicolons and an empty row',
      `\ufeffAudience, May;;\r\n\r\nID;FCM Token;Name\r\n1; ${A} ;"a; b"\r\n2;${B};c\r\n;;\r\n`,
    ],
    ['a title that is a usual name', `Tokens\nuser,address\nu1,${A}\nu2,${B}\n`],
    ['a stated delimiter', `sep=~\nid~token\n1~${A}\n2~${B}\n`],
    ['tabs and no header', `1\t${A}\ta,b,c\n2\t${B}\td,e,f\n`],
    ['tabs and quotes that are only text', `1\t"Bob" Smith\t${A}\n2\tiPad 11"\t${B}\n`],
    ['ids that look like comments', `#1,${A}\n#2,${B}\n`],
    ['a token saved with its line end', `token,note\n"${A}\n",\n${B},\n`],
    ['a Python list', `id,tokens\n1,"['${A}', '${B}']"\n`],
    ['an unusual name', `id,identifier\n${apns},${A}\n${apns},${B}\n`],
    ['a usual name that holds APNs tokens', `device_token,other\n${apns},${A}\n${apns},${B}\n`],
    ['spaces before quotes', `name, token\n "a, b", "${A}"\n"c", "${B}"\n`],
    ["psql's table", ` id | token\n----+------\n  1 | ${A}\n  2 | ${B}\n(2 rows)\n`],
    [
      'joined shards',
      Buffer.concat([`token,n\n${A},1\n`, 'token,n\n', `\ufeffn,token\n2,${B}\n`].map((s) => gzipSync(s))),
    ],
    ['shards of one column with no last line end', `token\n${A}tokentoken\n${B}`],
    ['shards of several columns with no last line end', `id,token\n1,${A}id,token\n2,${B}`],
    ['quoted shards with no last line end', `"token","n"\n"${A}","1""token","n"\n"${B}","2"`],
    ['JSON in a cell of any name', `id,profile\n1,"{""push"":[""${A}"",""${B}""]}"\n`],
    ['JSON in a cell', `id,devices\n1,"[{""token"":""${A}""},{""token"":""${B}""}]"\n`],
    ['a PostgreSQL array', `id,tokens\n1,"{${A},${B}}"\n`],
    ['a topic that describes the user', `token,topic\n${A},news\n${B},\n`],
    [
      'a workbook with a chart, and a height on its last row',
      workbook({ Chart: null, People: `${sheetXml([['token', 1, 2, 3, 4, 5], [A], [B]])}<row r="1048576" ht="9"/>` }),
    ],
    ['a workbook with notes', workbook({ Notes: sheetXml([['Hello']]), People: sheetXml([['token'], [A], [B]]) })],
  ])('%s', async (_, content) => {
    expect(await targets(content)).toEqual([A, B]);
  });

  test('made-up tokens are sent only where the column is certain', async () => {
    expect(await targets('tok-1\ndevice-token-000000001\n')).toEqual(['tok-1', 'device-token-000000001']);
    expect(await targets(`tok-1\n${A}\n`)).toEqual(['tok-1', A]);
    expect(await targets('id,token\n1,tok-17\n')).toEqual(['tok-17']);
    expect(await targets(`id,address\n1,${A}\n2,tok-17\n`)).toEqual([A, 'not-a-token']);
  });

  test("a spreadsheet's footer is no token, and a token that ends in the heading stays whole", async () => {
    expect(await targets(`token,points\n${A},1\nTotal,1\nGesamt:,1\n`)).toEqual([A, 'footer', 'footer']);
    expect(await targets('topic\ntotal\n')).toEqual(['total']);
    const unlucky = `${B.slice(0, -5)}token`;
    expect(await targets(`token\n${A}\n${unlucky}\nmade-up-token\n`)).toEqual([A, unlucky, 'made-up-token']);
  });

  test('a first row with no token is not taken for a header', async () => {
    expect(await targets(`1\t\\N\n2\t${A}\n`)).toEqual(['null-word', A]);
  });

  test('a value that equals a heading is not taken for a header', async () => {
    expect(await targets(`token,type\n${A},token\n,token\n${B},token\n`)).toEqual([A, 'empty', B]);
  });

  test('ambiguity is an error that a name or number settles', async () => {
    const content = `old_token,token\n${A},${B}\n`;
    await expect(read(content)).rejects.toThrow(/"old_token", "token".*`column`/);
    expect(await targets(content, { column: 'Old Token' })).toEqual([A]);
    expect(await targets(content, { column: '2' })).toEqual([B]);
    await expect(read(content, { column: 'tokn' })).rejects.toThrow(/no column "tokn".*"old_token", "token"/);
    await expect(read('user_id\n1\n2\n')).rejects.toThrow(/no column of FCM tokens/);
    const sheet = sheetXml([[A]]);
    await expect(read(workbook({ May: sheet, June: sheet }))).rejects.toThrow(/"May", "June"/);
  });

  test('a second column of tokens is ambiguous, however late it begins', async () => {
    const content = `android,ios\n${`${A},\n`.repeat(1200)},${B}\n`;
    await expect(read(content)).rejects.toThrow(/row 1202.*"android", "ios".*`column`/);
    expect(await targets(content, { column: 'ios' })).toContain(B);
  });

  test('two stray quotes do not swallow the rows between them', async () => {
    await expect(read(`1\t"Bob\t${A}\n2\tAda\t${B}\n3\tiPad 11"\t${C}\n`)).rejects.toThrow(/line 1: a quote opens/);
    expect(await targets(`note,token\n"was:\n${B}",${A}\n`, { column: 'token' })).toEqual([A]);
  });

  test('what is known not to be a target is skipped with its reason', async () => {
    const junk = {
      empty: '',
      'null-word': 'undefined',
      blacklisted: 'BLACKLISTED',
      'apns-token': apns,
      'expo-token': 'ExponentPushToken[abc]',
      'email-address': 'a@example.com',
      url: 'https://example.com/push/1',
      'phone-number': '+44 7700 900123',
      'joined-tokens': A + B,
      'too-long': 'x'.repeat(3000),
      'not-a-token': `"${A} ${B}"`,
    };
    const rows = await read(
      `id,token\n${Object.values(junk)
        .map((cell, id) => `${id},${cell}\n`)
        .join('')}`,
    );
    expect(rows.map(({ skip }) => skip)).toEqual(Object.keys(junk));
    for (const { target } of rows) expect(target).toMatch(/^.{0,400}$/);
  });

  test('a row with a token and an installation ID is one recipient, and no ID is cut from a token', async () => {
    const own = A.slice(0, 22);
    expect(await read(`token,fid\n${A},${own}\n,${fid}\n${apns},${own}\n`)).toMatchObject([
      { kind: 'token', target: A },
      { kind: 'fid', target: fid },
      { kind: 'fid', target: own },
    ]);
    expect(await targets(`fid\n${A}\n`)).toEqual(['not-a-fid']);
    expect(await read(`${fid}\n${A}\n`)).toMatchObject([{ kind: 'fid' }, { kind: 'token' }]);
  });

  test('topics and conditions follow their own rules', async () => {
    expect(await targets('topic\n/topics/news\nbad topic\n')).toEqual(['news', 'not-a-topic']);
    const condition = "'a' in topics && 'b' in topics";
    expect(await read(`condition\n${condition}\n`)).toEqual([
      { kind: 'condition', target: condition, file: 0, row: 2 },
    ]);
  });

  test('a topic that turns up beside a token late in a file is never sent to', async () => {
    await expect(read(`token,topic\n${`${A},\n`.repeat(1200)},news\n${B},news\n`)).rejects.toThrow(
      /row 1203.*`column`/,
    );
  });

  test('a results file gives back the exact targets', async () => {
    const rows = await read(`target,kind,id\n'-${A},token,'-5\n${fid},fid,\nnews,topic,\n'-a' in topics,condition,\n`);
    expect(rows).toEqual([
      { kind: 'token', target: `-${A}`, id: '-5', file: 0, row: 2 },
      { kind: 'fid', target: fid, file: 0, row: 3 },
      { kind: 'topic', target: 'news', file: 0, row: 4 },
      { kind: 'condition', target: "'-a' in topics", file: 0, row: 5 },
    ]);
  });
});

describe('cells', () => {
  test.each(['utf8', 'windows-1252', 'utf-16le', 'utf-16be', 'utf-32le'])('%s, cut anywhere', async (encoding) => {
    for (const addBOM of [true, false]) {
      const bytes = iconv.encode(`token\tname\r\n${A}\t“Zoé” €\r\n`, encoding, { addBOM });
      const isSelfEvident = encoding === 'utf8' || (addBOM && encoding.startsWith('utf'));
      expect(await read(bytes, { keep: ['name'], encoding: isSelfEvident ? undefined : encoding }, 1)).toMatchObject([
        { row: 2, fields: { name: '“Zoé” €' } },
      ]);
    }
  });

  test('bytes that are not UTF-8 are an error only in a value that is used', async () => {
    const bytes = iconv.encode(`token,name,plan\n${A},Ada,pro\n${B},美玲,pro\n`, 'big5');
    expect(await targets(bytes, { keep: ['plan'] })).toEqual([A, B]);
    for (const keep of [['name'], 'all']) {
      await expect(read(bytes, { keep })).rejects.toThrow(/row 3: the value of "name" is not UTF-8.*`encoding`/);
    }
    expect((await read(bytes, { keep: ['name'], encoding: 'big5' }))[1].fields).toEqual({ name: '美玲' });
    await expect(read(bytes, { encoding: 'big6' })).rejects.toThrow(/"big6" is not an encoding/);
  });

  test('a heading that cannot be decoded is not taken for a missing column', async () => {
    const bytes = iconv.encode(`token,prénom\n${A},Ada\n`, 'windows-1252');
    await expect(read(bytes, { keep: ['prénom'] })).rejects.toThrow(/the header is not UTF-8/);
  });

  test("a spreadsheet's error is a missing value", async () => {
    const rows = await read(`token,n\n${A},#DIV/0!\n${A},#N/A\n${A},#NAME?\n${A},#WIN!\n`, { keep: ['n'] });
    expect(rows.map(({ fields }) => fields?.n)).toEqual([undefined, undefined, undefined, '#WIN!']);
  });

  test('any quoted text comes back, on the right line, however the bytes arrive', async () => {
    const name = fc.string({ unit: fc.constantFrom(...'a,;"\n\t|é😀 '), maxLength: 12 }).map((text) => `<${text}>`);
    const property = fc.asyncProperty(
      fc.array(name, { minLength: 1 }),
      fc.integer({ min: 1, max: 400 }),
      async (names, size) => {
        const lines = names.map((text, at) => `"${text.replaceAll('"', '""')}",${token(at)}\r\n`);
        const rows = await read(`name,token\r\n${lines.join('')}`, { keep: ['name'] }, size);
        expect(rows.map(({ fields }) => fields?.name)).toEqual(names);
        expect(rows.map(({ row }) => row)).toEqual(
          names.map((_, at) => lines.slice(0, at).join('').split('\n').length + 1),
        );
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 60 });
  });

  test('a workbook keeps its row numbers and ids', async () => {
    const content = workbook({ People: sheetXml([[], ['user_id', 'token', 'score'], [], [42, C, 0.1 + 0.2]]) });
    expect(await read(content, { keep: ['score'] })).toMatchObject([{ row: 4, id: '42', fields: { score: '0.3' } }]);
  });

  test('an id that Excel has rounded does not pass for a whole one', async () => {
    const rounded = sheetXml([
      ['user_id', 'token'],
      [7, A],
    ]).replace('<v>7</v>', '<v>1.2345678901234501E+18</v>');
    expect(await read(workbook({ People: rounded }))).toMatchObject([{ id: '1.23456789012345E+18' }]);
  });
});

test.each(['|', '+', '/', '~~'])('tokens that are joined by "%s" are not sent as one', async (mark) => {
  const old = 'APA91b'.padEnd(140, 'x');
  const rows = await read(`id,token\n1,${A}\n2,"${A}${mark}${B}"\n3,"${old}${mark}${old}"\n`);
  expect(rows.map(({ skip }) => skip)).toEqual([undefined, 'joined-tokens', 'joined-tokens']);
});
