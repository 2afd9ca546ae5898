// Why a row is skipped, in words that can follow any count: "1 with no token", "300 with no token".

const wordsByReason = new Map(
  Object.entries({
    duplicate: 'repeating an earlier row',
    'earlier-duplicate': 'marked as a duplicate in a results file',
    'known-dead': 'known to be dead',
    filtered: 'not matching the filter',
    excluded: 'on an exclusion list or in a campaign that is left out',
    suppressed: 'opted out',
    erased: 'erased',
    capped: 'over a frequency cap',
    'missing-value': 'lacking a value that the message needs',
    empty: 'with no token',
    'null-word': 'with a word such as NULL for a token',
    blacklisted: 'with BLACKLISTED for a token',
    footer: "holding a spreadsheet's total",
    'apns-token': 'with an APNs token, which FCM does not take',
    'expo-token': 'with an Expo token, which FCM does not take',
    url: 'with a URL for a token',
    'email-address': 'with an email address for a token',
    'phone-number': 'with a phone number for a token',
    'too-long': 'with a value too long to be a token',
    'joined-tokens': 'with several tokens joined together',
    'several-lines': 'with a value of several lines',
    'not-a-token': 'with a value that cannot be a token',
    'not-a-fid': 'with a value that cannot be an installation ID',
    'not-a-topic': 'with a value that cannot be a topic',
    'not-a-condition': 'with a value that cannot be a condition',
    other: 'for other reasons',
  }),
);

export const skipReasonWords = (reason: string): string => wordsByReason.get(reason) ?? reason;
