model: {records: false}
